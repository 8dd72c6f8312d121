from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fourd_core.geometry.camera import orbit_rotation
from fourd_core.geometry.farthest_points import farthest_points, farthest_points_in_torch
from fourd_core.geometry.grouping import ball_query, gather_points
from fourd_core.metrics.alignment import align_samples, sample_surfaces
from fourd_core.metrics.pointnet import shipped_pointnet
from fourd_core.metrics.sequences import compare, dtw_distance
from tests.clips import ball, walk


@given(st.integers(0, 1000), st.integers(1, 7), st.integers(1, 7))
def test_warping_follows_its_definition(seed, rows, columns):
    a, b = np.split(np.random.default_rng(seed).normal(size=(rows + columns, 3)), [rows])

    @cache
    def best(i, j):
        earlier = [best(i - di, j - dj) for di, dj in ((1, 0), (0, 1), (1, 1)) if i >= di and j >= dj]
        return np.linalg.norm(a[i] - b[j]) + min(earlier, default=0)

    assert dtw_distance(a, b) == pytest.approx(best(rows - 1, columns - 1))
    assert dtw_distance(a, a.repeat(3, axis=0)) == pytest.approx(0, abs=1e-9)


@given(st.integers(0, 1000), st.integers(1, 70), st.integers(1, 40))
def test_compiled_farthest_points_are_plain_torchs(seed, points, count):
    clouds = torch.randint(9, (2, points, 3), generator=torch.Generator().manual_seed(seed)).float()
    assert torch.equal(farthest_points(clouds, count), farthest_points_in_torch(clouds, count))
    weights = 1 + 50 * clouds[..., 0].square()
    assert torch.equal(farthest_points(clouds, count, weights), farthest_points_in_torch(clouds, count, weights))


@given(st.integers(0, 1000), st.floats(0.05, 1))
def test_a_ball_holds_the_nearest_points_within_its_radius(seed, radius):
    points = torch.rand(2, 20, 3, generator=torch.Generator().manual_seed(seed))
    groups = gather_points(points, ball_query(points, points[:, :4], radius, 5))
    for cloud, own in zip(points.numpy(), groups.numpy(), strict=True):
        for distances, group in zip(cdist(cloud[:4], cloud), own, strict=True):
            wanted = [index for index in distances.argsort()[:5] if distances[index] <= radius]
            assert np.array_equal(np.unique(group, axis=0), np.unique(cloud[wanted], axis=0))


def poses():
    return walk().meshes[::2]


def scored(predicted, alignment="clip", scale=1.0):
    sides = ([mesh.transformed(scale) for mesh in meshes] for meshes in (predicted, poses()))
    return compare(
        *map(list, align_samples(*(sample_surfaces(side, 4000, seed) for seed, side in enumerate(sides)), alignment))
    ).scores


def test_the_features_rank_the_same_then_turned_then_another_shape():
    turned = [mesh.transformed(orbit_rotation(25, 0)) for mesh in poses()]
    same, near, far = (scored(meshes) for meshes in (poses(), turned, [ball()] * len(turned)))
    assert 1 > same.feature_cosine > 0.98 > near.feature_cosine > far.feature_cosine
    assert 0 < 1.5 * same.feature_dtw < near.feature_dtw < far.feature_dtw
    assert same.feature_weights == shipped_pointnet()[1]


def test_warping_sees_the_motion():
    assert scored(poses()[:1] * 4).feature_dtw > 1.15 * scored(poses()).feature_dtw


def test_the_features_do_not_depend_on_the_unit():
    metres, millimetres = (scored(poses()[::-1], "none", scale) for scale in (1.0, 1024.0))
    assert metres.feature_dtw == pytest.approx(millimetres.feature_dtw, rel=1e-3)
