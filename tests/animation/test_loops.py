from dataclasses import replace

import numpy as np
import pytest

from fourd_core.animation.edits import headings, in_place
from fourd_core.animation.loops import NoCycle, find_cycle, make_loop, planted_loop
from fourd_core.geometry.rotations import about_y, to_matrices, to_quaternions
from fourd_core.skeleton.asset import JointAnimation
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED
from tests.characters import positions, wagging, walker


def test_a_generic_loop_is_whole_cycles_and_ends_where_it_starts():
    frames = np.arange(20)
    asset = wagging(np.sin(frames * 2 * np.pi / 12) + 0.004 * frames)
    cycle = find_cycle(asset)
    assert cycle.end - cycle.start == 12
    poses = list(make_loop(asset, cycle).poses())
    assert poses[-1].vertices == pytest.approx(poses[0].vertices, abs=1e-5)
    assert poses[6].vertices == pytest.approx(asset.pose(cycle.start + 6).vertices, abs=0.05)


@pytest.mark.parametrize("plan", [HUMAN, QUADRUPED], ids=lambda plan: plan.name)
@pytest.mark.parametrize(("seconds", "mirrored"), [(1.5, False), (0.7, True)])
def test_a_turning_walk_loops_from_a_whole_stride_or_half_of_one(plan, seconds, mirrored):
    asset = in_place(walker(seconds, plan, turn=0.7, heading=3))
    cycle = find_cycle(asset)
    loop, straight = make_loop(asset, cycle), positions(in_place(walker(2, plan)))
    assert (cycle.mirrored, loop.motion.times) == (mirrored, pytest.approx(np.arange(11) / 10))
    assert positions(loop)[-1] == pytest.approx(positions(loop)[0], abs=1e-5)
    assert positions(loop) == pytest.approx(straight[cycle.start :][:11], abs=0.04)


def test_a_mirrored_loop_evens_out_what_one_side_does_throughout():
    asset = in_place(walker(0.7))
    asset.motion.rotations[:, HUMAN.joints.index("Head")] = 0, 0, np.sin(0.1), np.cos(0.1)
    loop = make_loop(asset, find_cycle(asset))
    assert positions(loop)[:, HUMAN.joints.index("HeadTop_End"), 0] == pytest.approx(0, abs=1e-4)
    assert headings(loop) == pytest.approx(0, abs=1e-4)


def bowing():
    asset = walker(1.5)
    rotations = asset.motion.rotations[[0] * len(asset.motion)]
    rotations[:, 1, 0] = asset.motion.times / 2
    return replace(asset, motion=replace(asset.motion, rotations=rotations))


def kicking():
    asset = walker(1.5)
    rotations = asset.motion.rotations[[0] * len(asset.motion)]
    rotations[:, HUMAN.joints.index("LeftUpLeg"), 0] = -asset.motion.times / 2
    return replace(asset, motion=replace(asset.motion, rotations=rotations))


def gliding():
    asset = walker(1.5)
    return replace(asset, motion=replace(asset.motion, rotations=asset.motion.rotations[[0] * len(asset.motion)]))


@pytest.mark.parametrize(
    ("asset", "reason"),
    [
        (lambda: wagging(np.linspace(0, 1, 20)), "does not repeat: no pose comes back within its 1.9 s"),
        (lambda: wagging(np.zeros(20)), "does not repeat"),
        (lambda: wagging(np.zeros(1)), "at least 5 frames, and it has 1"),
        (bowing, "no pose comes back within its 1.5 s"),
        (kicking, "even with left and right exchanged"),
        (gliding, "hardly moves"),
    ],
)
def test_a_motion_that_cannot_loop_says_why(asset, reason):
    with pytest.raises(NoCycle, match=reason):
        find_cycle(in_place(asset()))


def test_a_slow_walk_whose_legs_swing_askew_loops_straight_ahead_without_sliding():
    asset = in_place(walker(0.7))
    hips = HUMAN.indices(*HUMAN.hips)
    asset.motion.rotations[:, hips] = to_quaternions(
        about_y(np.array([0.6])) @ to_matrices(asset.motion.rotations[:, hips])
    )
    asset = replace(asset, motion=replace(asset.motion, times=4 * asset.motion.times))
    loop, velocity = planted_loop(asset, find_cycle(asset))
    assert velocity == pytest.approx([0, 0, 0.35], abs=0.1)
    assert positions(loop)[-1] == pytest.approx(positions(loop)[0], abs=1e-5)
    assert [pose.bounds[0, 1] for pose in loop.poses()] == pytest.approx([0] * 11, abs=0.02)
    toes = positions(loop)[:, HUMAN.indices("LeftToeBase", "RightToeBase")]
    assert np.ptp(toes[..., 0], axis=0).max() < 0.05
    steps = np.linalg.norm(np.diff(toes + np.outer(loop.motion.times, velocity)[:, None], axis=0)[..., ::2], axis=2)
    assert ((steps < 0.005).sum(axis=0) >= 2).all()


def test_a_tremor_before_a_step_is_not_the_cycle():
    asset = in_place(walker(0.7))
    frames = [0] * 10 + list(range(8))
    rotations = asset.motion.rotations[frames]
    rotations[:10, HUMAN.joints.index("Head"), 0] = 0.05 * np.sin(np.arange(10) * np.pi / 2)
    cycle = find_cycle(
        replace(asset, motion=JointAnimation(np.arange(18) / 10, rotations, asset.motion.translations[frames]))
    )
    assert (cycle.mirrored, cycle.end - cycle.start) == (True, 5)
