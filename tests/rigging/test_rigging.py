"""Rigging ground-truth meshes, so that any error is the rig's."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.geodesics import connected_edge_graph
from fourd_core.geometry.mesh import Mesh, concatenate_meshes, subject_scale
from fourd_core.progress import silent
from fourd_core.render.shading import Light, alpha_composite, render_rgba
from fourd_core.rigging.generic.bones import find_skeleton
from fourd_core.rigging.generic.graph_nodes import build_graph
from fourd_core.rigging.generic.tracking import track
from fourd_core.rigging.observation import Observation
from fourd_core.rigging.quality import frame_quality, tracking_lost
from fourd_core.rigging.template import choose_keyframe, decimate
from fourd_core.rigging.texture.generic import bake_texture
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.rendering.clean import looped_poses
from tests.clips import ball

CAMERA = Camera.from_fov(256, 256, 30)
ORIGIN = np.array([0, 0, -5.0])
GREEN = np.array([0, 255, 0])
UNLIT = Light(sun=0, sky=1.4, gloss=0)


def observe(mesh, light=Light()):
    picture = render_rgba(mesh.transformed(translation=ORIGIN), CAMERA, light)
    return Observation(mesh, alpha_composite(picture, GREEN), picture[..., 3] > 127, CAMERA, ORIGIN)


@pytest.fixture(scope="module")
def stride():
    """From the side, one leg passes behind the other and comes out in front."""
    person = creature("person", cells=48)
    walking = person.animations[0]
    poses = [
        pose.transformed(orbit_rotation(80, 5)) for pose in looped_poses(person, walking, 17, 16 / walking.duration)
    ]
    observations = [observe(pose.centred(subject_scale(np.array([p.bounds for p in poses])))) for pose in poses]
    keyframe = choose_keyframe(observations.__getitem__, range(9), silent)
    observations = observations[keyframe : keyframe + 9]
    graph = build_graph(Mesh(observations[0].mesh.vertices, observations[0].mesh.faces))
    return observations, graph, track(graph, observations.__getitem__, np.arange(9), 0, silent)


def feet(mesh):
    low = mesh.vertices[:, 1] < mesh.bounds[0, 1] + 0.3
    return low & (mesh.vertices[:, 0] < 0), low & (mesh.vertices[:, 0] > 0)


def test_the_mesh_comes_from_a_frame_with_the_legs_apart(stride):
    observations, _, _ = stride
    spans = [
        np.ptp([observation.mesh.vertices[foot, 0].mean() for foot in feet(observations[0].mesh)])
        for observation in observations
    ]
    assert spans[0] > 0.7 * max(spans) > 2 * min(spans)


def test_crossing_legs_do_not_swap(stride):
    observations, graph, poses = stride
    for foot in feet(observations[0].mesh):
        start, true, found = (
            x[foot].mean(axis=0)
            for x in (observations[0].mesh.vertices, observations[-1].mesh.vertices, graph.skin.deform(poses[-1]))
        )
        assert np.linalg.norm(true - start) > 0.4
        assert np.linalg.norm(found - true) < 0.1


def test_each_leg_has_its_own_bones_under_one_root(stride):
    observations, graph, poses = stride
    skeleton = find_skeleton(graph, poses, bones=16)
    assert skeleton.parents[0] == -1
    assert all(0 <= parent < joint for joint, parent in enumerate(skeleton.parents) if joint)
    left, right = (skeleton.deformation.skin[foot].dense_weights(16).max(axis=0) for foot in feet(observations[0].mesh))
    assert np.minimum(left, right).max() < 0.05


def test_the_texture_has_no_background_colour_and_covers_the_far_side():
    sphere = ball(0.9).transformed(np.diag([1.1, 0.7, 0.5]))
    observation = observe(
        replace(sphere, colors=np.where(sphere.vertices[:, 1:2] > 0, [1.0, 0, 0], [0, 0, 1.0])), UNLIT
    )
    loose = replace(
        observation, mask=observation.mask | np.roll(observation.mask, 1, axis=0) | np.roll(observation.mask, 1, axis=1)
    )
    deformation = build_graph(sphere)
    texture = bake_texture(deformation, deformation.rest[None], lambda _: loose, 0, 128, silent)
    assert texture.image[..., 1].max() < 30
    behind = observe(sphere.textured(texture).transformed(orbit_rotation(180, 0)), UNLIT).image
    assert (behind[108, 128].argmax(), behind[148, 128].argmax()) == (0, 2)


def test_a_subject_that_has_turned_round_is_lost_though_it_fills_its_outline():
    sphere = ball(0.9)
    painted = replace(sphere, colors=np.where(sphere.vertices[:, :1] > 0, [1.0, 0.8, 0.6], [0.1, 0.1, 0.3]))
    poses = painted, painted.transformed(orbit_rotation(180, 0)), painted.transformed(0.8)
    assert tracking_lost([frame_quality(pose, observe(painted, UNLIT)) for pose in poses]).tolist() == [
        False,
        True,
        True,
    ]


def test_meshes_simplified_in_several_threads_do_not_mix():
    balls = [ball(radius, subdivisions=5) for radius in range(1, 7)]
    with ThreadPoolExecutor(3) as pool:
        small = list(pool.map(decimate, balls, [500] * 6))
    assert [(len(mesh.faces), round(mesh.bounds.max())) for mesh in small] == [(500, r) for r in range(1, 7)]


def test_disconnected_components_are_rigged_as_one():
    pieces = concatenate_meshes([ball(0.1, (x, x**2, 0), 1) for x in np.linspace(-1, 1, 7)])
    assert (connected_edge_graph(pieces) != connected_edge_graph(pieces).T).nnz == 0
    graph = build_graph(decimate(pieces, 500))
    assert (find_skeleton(graph, graph.rest[None], bones=5).parents == -1).sum() == 1
