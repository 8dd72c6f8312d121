from dataclasses import replace

import numpy as np

from fourd_core.geometry.crop import crop_subject
from fourd_core.render.preview import BACKGROUND, LIGHT, draw_on_cpu
from fourd_core.render.shading import Light, alpha_composite, render_rgba
from fourd_core.render.vertex_colors import project_colors
from tests.clips import CAMERA, ball, walk


def test_lighting_the_vertices_looks_like_lighting_every_pixel():
    mesh = walk().meshes[0]
    assert (
        np.abs(
            draw_on_cpu(CAMERA, mesh) - alpha_composite(render_rgba(mesh, CAMERA, LIGHT), BACKGROUND).astype(int)
        ).mean()
        < 1
    )


def test_painting_colours_both_sides_and_takes_nothing_from_the_scenery():
    mesh = ball(1, (0, 0, -6))
    picture = render_rgba(replace(mesh, colors=np.tile([1.0, 0, 0], (len(mesh.vertices), 1))), CAMERA, Light(gloss=0))
    crop = crop_subject(alpha_composite(picture, np.array([0, 255, 0])), picture[..., 3] > 127, CAMERA, 224, 0.06)
    red, green, _ = project_colors(mesh.transformed(crop.rotation.T), crop).colors.T
    assert red.min() > 0.3
    assert green.max() < 0.1
