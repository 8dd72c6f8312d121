import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.crop import crop_subject
from fourd_core.geometry.mesh import Mesh, concatenate_meshes, normalise
from fourd_core.geometry.neighbours import nearest
from fourd_core.geometry.surface import iso_surface, taubin_smooth
from fourd_core.render.raster import depth_peel
from tests.clips import ball, iou


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces)


def test_the_camera_looks_along_minus_z_with_y_up():
    camera = Camera.from_fov(200, 100, 90)
    assert camera.project(np.array([[0.0, 0, -2], [2, 2, -2]])) == pytest.approx(np.array([[100, 50, 2], [150, 0, 2]]))
    assert camera.rays(np.array([[150.0, 0]]))[0] == pytest.approx([1, 1, -1])
    assert camera.fov == pytest.approx(90)


def test_the_assumed_lens_is_the_same_upright_or_sideways():
    assert Camera.from_fov(1920, 1080).focal == Camera.from_fov(1080, 1920).focal


def test_an_orbit_of_90_degrees_looks_at_the_plus_x_side():
    assert orbit_rotation(90, 0) @ [1, 0, 0] == pytest.approx([0, 0, 1])


def test_samples_are_spread_by_area(rng):
    points = concatenate_meshes([ball(1, (-5, 0, 0), 4), ball(2, (5, 0, 0), 2)]).sample(20_000, rng)
    assert np.mean(points[:, 0] > 0) == pytest.approx(0.8, abs=0.015)


def test_a_mirrored_mesh_still_faces_outwards():
    assert solid(ball().transformed(np.diag([-1.0, 1, 1]))).volume > 4


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_any_field_gives_a_closed_surface_that_faces_outwards(seed):
    surface = solid(iso_surface(np.random.default_rng(seed).integers(-1, 2, (5, 6, 4)).astype(np.float32)))
    assert surface.is_watertight
    assert surface.volume > 0


def test_smoothing_removes_steps_and_keeps_the_volume():
    steps = iso_surface(np.sign(np.linalg.norm(np.mgrid[-9:10, -9:10, -9:10], axis=0) - 7.5))
    before, after = solid(steps), solid(taubin_smooth(steps, 6))
    assert after.face_adjacency_angles.max() < before.face_adjacency_angles.max() * 0.7
    assert after.volume == pytest.approx(before.volume, rel=0.02)


@given(st.floats(-3, 3), st.floats(-1.5, 1.5), st.floats(0.4, 1.2))
def test_a_crop_is_what_a_turned_camera_would_see(x, y, radius):
    camera, mesh = Camera.from_fov(640, 400, 60), ball(radius, (x, y, -6))
    mask = depth_peel(mesh, camera).faces[..., 0] >= 0
    crop = crop_subject(np.zeros((400, 640, 3), np.uint8), mask, camera, 64, 0.1)
    assert (
        iou(crop.alpha > 127, depth_peel(mesh.transformed(crop.rotation.T), crop.camera(64)).faces[..., 0] >= 0) > 0.97
    )
    assert (crop.alpha > 127).any(axis=0).mean() == pytest.approx(1 / 1.1, abs=0.04)


def test_nearest_neighbours_are_those_of_a_tree(rng):
    queries, points = rng.normal(size=(70, 6)), rng.normal(size=(90, 6))
    (indices, distances), expected = nearest(queries, points), KDTree(points).query(queries)
    assert (indices.tolist(), distances) == (expected[1].tolist(), pytest.approx(expected[0], abs=1e-5))


def test_face_vectors_and_vertex_normals_are_sums_of_cross_products(rng):
    mesh = Mesh(rng.normal(size=(6, 3)), np.array([[0, 1, 2], [2, 1, 3], [3, 4, 5]]))
    a, b, c = mesh.vertices[mesh.faces.T]
    vectors = np.cross(b - a, c - a) / 2
    assert mesh.face_vectors() == pytest.approx(vectors)
    assert mesh.vertex_normals()[1] == pytest.approx(normalise(vectors[0] + vectors[1]), abs=1e-6)
