import numpy as np
import pytest

from fourd_core.trajectory.placement import compute_placements
from tests.clips import ball

TIMES = np.arange(30) / 15


def placed_widths(radii, lengths, untruncated=True, log_scale=0.0):
    raw = [ball(radius, (0.1, 0, -1), 1) for radius in radii]
    untruncated, log_scale = (np.broadcast_to(values, len(raw)) for values in (untruncated, log_scale))
    lengths = np.reshape(lengths, (len(raw), -1))
    placements = compute_placements(
        TIMES[: len(raw)], lengths, np.array([mesh.bounds for mesh in raw]), untruncated, log_scale
    )
    bounds = np.array([placement.apply(mesh).bounds for placement, mesh in zip(placements, raw, strict=True)])
    assert bounds.mean(axis=1) == pytest.approx(0, abs=1e-5)
    return bounds[:, 1, 0] - bounds[:, 0, 0]


def test_a_subject_that_comes_closer_does_not_grow():
    radii = 0.1 / np.linspace(1, 0.7, 30)
    assert placed_widths(radii, radii) == pytest.approx(2, rel=0.02)


def test_a_subject_that_is_closer_after_a_cut_does_not_grow():
    radii = np.where(TIMES > 1, 0.13, 0.1)
    assert placed_widths(radii, radii) == pytest.approx(2, rel=0.02)


def test_a_change_of_pose_is_kept():
    assert placed_widths([0.1, 0.2, 0.1], [1, 1, 1]) == pytest.approx([1, 2, 1])


def test_noise_in_the_predicted_size_does_not_make_it_pulse(rng):
    assert placed_widths([0.1] * 30, rng.lognormal(0, 0.05, 30)) == pytest.approx(2, rel=0.01)


def test_a_mask_that_slips_does_not_move_its_neighbours():
    radii = np.where(np.isin(np.arange(30), [0, 14, 15]), 0.02, 0.1)
    assert placed_widths(radii, radii) == pytest.approx(radii * 20)


@pytest.mark.parametrize(("count", "bad"), [(30, [0]), (30, [14, 15, 16]), (3, [1]), (2, [1])])
@pytest.mark.parametrize("truncated", ["none", "bad", "all"])
def test_a_mask_that_takes_in_the_background_does_not_set_the_scale(count, bad, truncated):
    is_bad = np.isin(np.arange(count), bad)
    radii, untruncated = np.where(is_bad, 0.4, 0.1), {"none": True, "bad": ~is_bad, "all": False}[truncated]
    assert placed_widths(radii, radii, untruncated) == pytest.approx(2)


def test_a_crouch_is_not_taken_for_a_retreat():
    lengths = np.ones((30, 4))
    lengths[:, 3] = np.linspace(1, 0.5, 30)
    assert placed_widths([0.1] * 30, lengths) == pytest.approx(2)


@pytest.mark.parametrize("first_untruncated", [12, 30])
def test_tracked_scale_carries_the_size_through_truncated_frames(first_untruncated):
    radii, untruncated = 0.1 / np.linspace(1, 1.4, 30), np.arange(30) >= first_untruncated
    log_scale = np.log(radii / radii[0])[np.arange(30).clip(max=first_untruncated)]
    assert placed_widths(radii, np.where(untruncated, radii, 0.01), untruncated, log_scale) == pytest.approx(
        2, rel=0.02
    )


def test_one_frame():
    assert placed_widths([0.3], [1]) == pytest.approx([2])
