import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourd_core.skeleton.asset import JointAnimation
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED
from fourd_core.skeleton.contact_detection import find_contacts
from fourd_core.skeleton.contacts import leg_length, legs_of, sole_heights
from fourd_core.skeleton.foot_planting import plant_feet
from fourd_core.skeleton.priors import PRIORS
from tests.captures import capture


def positions_of(motion, plan=HUMAN):
    return motion.in_world(plan.parents)[1]


def worst_slide(plan, motion, contacts):
    positions = positions_of(motion, plan)
    legs = enumerate(legs_of(plan))
    return max(np.ptp(positions[at, leg.foot, ::2], axis=0).max() for i, leg in legs for at in contacts.stances(i))


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize(("name", "duty", "flies"), [("cmu_07_01", 0.6, False), ("cmu_running_2", 0.33, True)])
def test_a_walk_always_has_a_foot_down_and_a_run_does_not(data, name, duty, flies, every):
    rest, motion = capture(data, name, slice(None, None, every))
    contacts = find_contacts(HUMAN, rest, positions_of(motion), motion.times).down
    assert not contacts[:, 2:].any()
    assert contacts[:, :2].mean() == pytest.approx(duty, abs=0.1)
    assert contacts.any(axis=1).all() != flies


def test_a_skating_walk_is_planted_with_hinged_knees(data):
    rest, motion = capture(data, "cmu_07_01")
    contacts = find_contacts(HUMAN, rest, positions_of(motion), motion.times)
    skating = motion.with_root_motion(np.outer(motion.times, [0.08, -0.02, 0.1]))
    planted = plant_feet(HUMAN, rest, skating, contacts)
    assert worst_slide(HUMAN, skating, contacts) > 0.05 > 0.002 > worst_slide(HUMAN, planted, contacts)
    assert sole_heights(HUMAN, rest, positions_of(planted)).min() == pytest.approx(0, abs=0.005)
    assert np.abs(positions_of(planted) - positions_of(skating)).mean() < 0.02
    knees = [Rotation.from_quat(each.rotations[:, legs_of(HUMAN)[0].knee]) for each in (skating, planted)]
    flexion, *others = (knees[1] * knees[0].inv()).as_rotvec(degrees=True).T
    assert np.abs(others).max() < 1e-4
    assert abs(flexion.mean()) < 6, "The body crouches."


@pytest.mark.parametrize("frames", [1, 2, 12])
def test_a_hovering_quadruped_is_put_down(frames):
    rest, times = PRIORS[QUADRUPED.name].joints, np.arange(frames) / 12
    offsets = rest - rest[QUADRUPED.parents] * (QUADRUPED.parents >= 0)[:, None]
    still = JointAnimation(times, np.tile([0.0, 0, 0, 1], (frames, len(rest), 1)), np.tile(offsets, (frames, 1, 1)))
    motion = still.with_root_motion((np.outer(times, [0.05, 0, 0.1]) + (0, 0.1, 0)) * leg_length(QUADRUPED, rest))
    contacts = find_contacts(QUADRUPED, rest, positions_of(motion, QUADRUPED), times)
    assert contacts.down.all()
    planted = plant_feet(QUADRUPED, rest, motion, contacts)
    assert worst_slide(QUADRUPED, planted, contacts) < 0.002
    assert sole_heights(QUADRUPED, rest, positions_of(planted, QUADRUPED)) == pytest.approx(
        0, abs=0.015 * leg_length(QUADRUPED, rest)
    )
