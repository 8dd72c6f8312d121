import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from fourd_core.geometry.farthest_points import farthest_points
from fourd_core.geometry.mesh import concatenate_meshes
from fourd_core.geometry.surface import iso_surface, remove_small_components
from fourd_core.geometry.surface_search import search_surface
from tests.clips import ball


def sphere(radius, centre=(0, 0, 0)):
    return lambda points: np.linalg.norm(points - centre, axis=1) - radius


def union(*fields):
    return lambda points: np.min([field(points) for field in fields], axis=0)


def dense(field, cells):
    ticks = np.linspace(-1, 1, cells + 1)
    values = field(np.stack(np.meshgrid(ticks, ticks, ticks, indexing="ij"), axis=-1).reshape(-1, 3))
    return iso_surface((values * cells).reshape((cells + 1,) * 3)).transformed(2 / cells, -1.0)


def assert_same(found, wanted, cells):
    assert len(found.faces) == len(wanted.faces)
    assert KDTree(found.vertices).query(wanted.vertices)[0].max() < 0.2 * 2 / cells
    assert trimesh.Trimesh(found.vertices, found.faces).is_volume


@settings(max_examples=6)
@given(st.integers(0, 10_000))
def test_the_search_gives_the_dense_grids_surface(seed):
    rng = np.random.default_rng(seed)
    field = union(*(sphere(rng.uniform(0.1, 0.4), rng.uniform(-0.5, 0.5, 3)) for _ in range(4)))
    assert_same(search_surface(field, 1, 44), dense(field, 44), 44)


def test_a_tail_thinner_than_the_coarse_grid_is_followed_to_its_tip_with_few_queries():
    def tail(points):
        x, y, z = points.T
        return np.maximum(np.hypot(y - 0.2 * np.sin(7 * x), z - 0.02) - 0.009, np.maximum(-x, x - 0.95))

    queries = []
    mesh = search_surface(lambda p: queries.append(len(p)) or union(sphere(0.3), tail)(p), 1, 256)
    assert mesh.bounds[1, 0] == pytest.approx(0.95, abs=0.01)
    assert sum(queries) < 0.015 * 256**3


def test_the_previous_surface_leads_to_a_piece_that_the_coarse_grid_misses():
    centre = (0.645, 0.645, 0.645)
    field = union(sphere(0.3), sphere(0.02, centre))
    assert search_surface(field, 1, 128).bounds[1, 0] < 0.31
    assert_same(
        search_surface(field, 1, 128, concatenate_meshes([ball(0.3), ball(0.025, centre)])), dense(field, 128), 128
    )


@pytest.mark.parametrize("scale", [-1, 1e-4, 1e4])
def test_the_fields_sign_and_scale_do_not_matter(scale):
    assert_same(search_surface(lambda points: scale * sphere(0.5)(points), 1, 40), dense(sphere(0.5), 40), 40)


def test_a_shape_that_leaves_the_box_is_closed():
    mesh = search_surface(sphere(1.2), 1, 40)
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_volume
    assert np.abs(mesh.bounds).max() < 1.05


@pytest.mark.parametrize("value", [1, -1, 0, np.nan])
def test_a_field_with_no_surface_gives_none(value):
    assert search_surface(lambda points: np.full(len(points), value), 1, 32) is None


def test_noise_is_meshed_coarsely_rather_than_searched_without_end():
    queries = []
    mesh = search_surface(lambda p: queries.append(len(p)) or np.sin(90 * p).sum(axis=1) + 0.1, 1, 512)
    assert len(mesh.faces) > 0
    assert sum(queries) < 10**6


def test_specks_are_dropped_and_real_pieces_kept():
    body, foot = ball(subdivisions=5), ball(0.2, (2, 0, 0), subdivisions=2)
    cleaned = remove_small_components(concatenate_meshes([ball(0.01, (-3, 0, 0), subdivisions=0), body, foot]))
    np.testing.assert_array_equal(
        cleaned.vertices[cleaned.faces], (kept := concatenate_meshes([body, foot])).vertices[kept.faces]
    )


def test_each_farthest_point_is_farthest_from_those_before():
    clouds = torch.rand(2, 60, 3, generator=torch.Generator().manual_seed(0))
    for cloud, picks in zip(clouds, farthest_points(clouds, 12), strict=True):
        assert picks.tolist() == [0, *(torch.cdist(cloud, cloud[picks[:n]]).amin(1).argmax() for n in range(1, 12))]
