"""Render the colour demos, of the mean body in clothes: `python -m fourd_core.ui.actions.make_demos`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fourd_core.formats.motion_library import LIBRARY_FPS
from fourd_core.formats.video import write_video
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh, concatenate_meshes
from fourd_core.geometry.rotations import continuous, to_matrices, to_quaternions
from fourd_core.pipelines.person import mean_person
from fourd_core.render.shading import alpha_composite
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.demos import LIGHT
from fourd_core.synthetic.motion.everyday.written import perform
from fourd_core.synthetic.rendering.clean import CameraSetup, render_clip
from fourd_core.synthetic.rendering.performances import posed_meshes
from fourd_core.ui.actions.demos import COLOUR_DEMOS, colour_demos

BACKDROP = np.array([214, 228, 240])
SKIN, HAIR, SHIRT, TROUSERS, SHOES = np.array(
    [(0.8, 0.58, 0.45), (0.2, 0.13, 0.1), (0.9, 0.35, 0.25), (0.16, 0.22, 0.4), (0.15, 0.15, 0.17)]
)
PAUSE_SECONDS, BLEND_FRAMES = 0.3, 3
OCTAHEDRON = Mesh(
    np.vstack([np.eye(3), -np.eye(3)]),
    np.array([(0, 1, 2), (1, 3, 2), (3, 4, 2), (4, 0, 2), (1, 0, 5), (3, 1, 5), (4, 3, 5), (0, 4, 5)]),
)


def write_demo(path: Path, person: Person, actions: Sequence[tuple[str, int, int]], azimuth: float) -> None:
    """Each of the `actions` is a name, a number of repetitions and a seed."""
    parts = [
        perform(name, count, person.joints, np.random.default_rng([seed, 99]), PAUSE_SECONDS)
        for name, count, seed in actions
    ]
    rotations = continuous(to_quaternions(np.vstack([rotations for rotations, _ in parts])))
    hips = np.vstack([performance.positions[:, 0] for _, performance in parts])
    for join in np.cumsum([len(rotations) for rotations, _ in parts])[:-1]:
        near = slice(join - 2 * BLEND_FRAMES, join + 2 * BLEND_FRAMES)
        for values in (rotations, hips):
            values[near] = gaussian_filter1d(values[near], BLEND_FRAMES / 2, axis=0, mode="nearest")
    setup = CameraSetup(azimuth, 6, Camera.from_fov(480, 480), LIGHT)
    pictures = render_clip(list(posed_meshes(_dressed(person), to_matrices(rotations), hips)), setup)
    frames = ((index / LIBRARY_FPS, alpha_composite(picture, BACKDROP)) for index, (picture, _) in enumerate(pictures))
    write_video(path, frames, quality=23)


def _dressed(person: Person) -> Person:
    """With painted clothes and hair, and with eyes and a mouth. Lengths are in metres."""
    vertices, (hips, neck, top) = person.mesh.vertices, person.joints[HUMAN.indices("Hips", "Neck", "HeadTop_End")]
    (x, y, z), colors = vertices.T, np.tile(SKIN, (len(vertices), 1))
    colors[(y < neck[1] + 0.01 + 0.06 * (np.abs(x) > 0.08)) & (np.abs(x) < 0.36)] = SHIRT
    colors[y < hips[1] + 0.03], colors[y < 0.09] = TROUSERS, SHOES
    colors[(y > top[1] - 0.19) & (y - top[1] + 0.12 > 0.8 * (z - top[2])) & (np.abs(x) < 0.15)] = HAIR
    meshes = [Mesh(vertices, person.mesh.faces, colors)]
    for across, below, width in ((0.033, 0.115, 0.016), (-0.033, 0.115, 0.016), (0, 0.185, 0.03)):
        near = np.hypot(x - across, y - top[1] + below) < 0.025
        shape = OCTAHEDRON.vertices * (width, 0.011, 0.008) + (across, top[1] - below, z[near].max() - 0.004)
        meshes.append(Mesh(shape, OCTAHEDRON.faces, np.tile(HAIR, (len(shape), 1))))
    on_head = np.eye(len(HUMAN.joints))[HUMAN.indices("Head") * 3 * len(OCTAHEDRON.vertices)]
    return replace(person, mesh=concatenate_meshes(meshes), weights=np.vstack([person.weights, on_head]))


if __name__ == "__main__":
    for name, (azimuth, actions) in COLOUR_DEMOS.items():
        write_demo(colour_demos()[name], mean_person(), actions, azimuth)
