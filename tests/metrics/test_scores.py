from dataclasses import astuple
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from fourd_core.metrics.alignment import align_samples, sample_surfaces
from fourd_core.metrics.sequences import compare, flicker
from tests.clips import ball, walk


def by_definition(predicted, truth):
    def chamfer(a, b):
        return (cdist(a, b).min(0).mean() + cdist(a, b).min(1).mean()) / 2

    def divergence(before, after):
        low, high = (edge(np.concatenate([*predicted, *truth]), axis=0) for edge in (np.min, np.max))
        cells = (
            ((points - low) / (high - low) * 32).astype(int).clip(0, 31) @ (1024, 32, 1) for points in (after, before)
        )
        p, q = (counts / counts.sum() for counts in (np.bincount(cell, minlength=32**3) + 1e-8 for cell in cells))
        return (p * np.log(p / q)).sum()

    def gap(change):
        steps = zip(pairwise(predicted), pairwise(truth), strict=True)
        return np.mean([abs(change(*ours) - change(*theirs)) for ours, theirs in steps])

    pairs = list(zip(predicted, truth, strict=True))
    precision, recall = (np.array([np.mean(cdist(a, b).min(axis) <= 0.02) for a, b in pairs]) for axis in (1, 0))
    f_score = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    cd = np.mean([chamfer(a, b) for a, b in pairs])
    return cd, f_score.mean(), precision.mean(), recall.mean(), gap(chamfer), gap(divergence)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.floats(0.05, 2))
def test_scores_follow_their_definitions(seed, size):
    rng = np.random.default_rng(seed)
    predicted, truth = list(rng.random((3, 60, 3)) * size), list(rng.random((3, 90, 3)) * size)
    assert astuple(compare(predicted, truth).scores)[:6] == pytest.approx(by_definition(predicted, truth))


def scored(predicted, truth, alignment):
    return compare(
        *map(list, align_samples(sample_surfaces(predicted, 2000, 0), sample_surfaces(truth, 2000, 1), alignment))
    ).scores


def test_distances_are_not_squared():
    scores = scored([ball(1.0)], [ball(1.5)], "none")
    assert astuple(scores)[:6] == pytest.approx((0.5, 0, 0, 0, 0, 0), abs=0.005)


def test_clip_alignment_forgives_a_scale_and_each_frames_shift_but_no_turn(rng):
    truth = walk().meshes[:3]
    floor = scored(truth, truth, "clip").cd
    assert scored([mesh.transformed(7.0, rng.normal(size=3)) for mesh in truth], truth, "clip").cd < 1.01 * floor
    assert scored([mesh.transformed(np.diag([-1.0, 1, -1])) for mesh in truth], truth, "clip").cd > 3 * floor


def test_icp_forgives_another_tools_axes():
    truth, rotation = walk().meshes[:2], Rotation.from_euler("xy", (90, 170), degrees=True).as_matrix()
    moved = [mesh.transformed(40 * rotation, 5.0) for mesh in truth]
    assert scored(moved, truth, "icp").cd < 1.1 * scored(truth, truth, "clip").cd


def test_flicker_ignores_steady_change():
    assert flicker(ball(radius).vertices for radius in (1, 1.1, 1.2)) == pytest.approx(0, abs=1e-6)
    assert flicker(ball(radius).vertices for radius in (1, 1.1, 1)) == pytest.approx(0.1)
    assert flicker([ball().vertices] * 2) is None
