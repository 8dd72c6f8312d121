from dataclasses import replace

import numpy as np
import pytest

from fourd_core.geometry.mesh import normalise
from fourd_core.geometry.rotations import about_y
from fourd_core.skeleton.body_plans import FACING_JOINTS, HUMAN
from fourd_core.skeleton.face_terms import FACE, HEAD, TOP
from fourd_core.skeleton.fitting import fit_skeleton
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import HUMAN_PRIOR
from fourd_core.skeleton.unseen_joints import assume_unseen
from tests.bodies import FPS, rays, swinging, tracks_of

PERSON = NamedSkeleton(HUMAN_PRIOR, 2 * HUMAN_PRIOR.joints)
TIMES = np.arange(12) / FPS
TRUTH = tracks_of(PERSON, swinging(PERSON, len(TIMES)))
BELOW_THE_WAIST = ["Hips", *HUMAN.subtree("LeftUpLeg"), *HUMAN.subtree("RightUpLeg")]


def hidden(names, frames=slice(None)):
    """Out of view, where the network's guesses are wild."""
    unseen = np.zeros_like(TRUTH.in_view)
    unseen[frames, HUMAN.indices(*names)] = True
    positions = np.where(unseen[..., None], np.random.default_rng(0).normal(0, 2, (*unseen.shape, 3)), TRUTH.positions)
    return replace(TRUTH, positions=positions, in_view=~unseen, confidences=np.where(unseen, 0.02, 1))


@pytest.mark.parametrize(
    ("names", "framing"),
    [
        ([*HUMAN.subtree("LeftFoot"), *HUMAN.subtree("RightFoot")], "whole"),
        (BELOW_THE_WAIST, "upper body"),
        (set(HUMAN.joints) - {"Neck", "Head", "HeadTop_End"}, "head"),
    ],
)
def test_the_framing_is_named_and_the_body_keeps_its_size(names, framing):
    tracks = assume_unseen(hidden(names), TIMES)
    assert tracks.framing == framing
    assert not tracks.confidences[:, HUMAN.indices(*names)].any()
    lengths = [np.linalg.norm(np.diff(x.positions[:, HUMAN.bones], axis=2), axis=-1) for x in (tracks, TRUTH)]
    np.testing.assert_allclose(*lengths, atol=0.01)


def test_legs_that_are_never_seen_stand_straight_and_still():
    fit = fit_skeleton(assume_unseen(hidden(BELOW_THE_WAIST), TIMES), TIMES, rays(len(TIMES)))
    thighs, shins = normalise(
        np.diff(fit.positions[:, HUMAN.indices("LeftUpLeg", "LeftLeg", "LeftFoot")], axis=1)
    ).swapaxes(0, 1)
    np.testing.assert_allclose(thighs, shins, atol=1e-5)
    assert thighs[:, 1].max() < -0.98 and np.ptp(thighs, axis=0).max() < 0.08
    arms = HUMAN.indices(*HUMAN.limb_joints[:6])
    assert np.linalg.norm(fit.positions - TRUTH.positions, axis=2)[:, arms].mean() < 0.03


def test_a_hand_that_leaves_the_picture_is_bridged():
    tracks, hand = assume_unseen(hidden(["LeftHand", "LeftHand_End"], slice(4, 7)), TIMES), HUMAN.indices("LeftHand")
    assert tracks.assumed[:, hand].ravel().tolist() == [4 <= frame < 7 for frame in range(12)]
    assert np.linalg.norm(tracks.positions - TRUTH.positions, axis=2)[:, hand].max() < 0.06


def test_an_elbow_below_the_picture_still_joins_its_hand_to_its_shoulder():
    tracks = assume_unseen(hidden(["LeftForeArm"]), TIMES)
    fit = fit_skeleton(tracks, TIMES, rays(len(TIMES)))
    assert not tracks.assumed.any()
    assert np.linalg.norm(fit.positions - TRUTH.positions, axis=2)[:, HUMAN.indices("LeftHand")].mean() < 0.05


def test_the_head_turns_to_its_facing_and_its_face_which_no_joint_shows():
    at_rest = tracks_of(PERSON, PERSON.rest_poses(3))
    at_rest.facings[:] = 0, 0, 1
    at_rest.facings[:, FACING_JOINTS.index("Head")] = about_y(0.5)[:, 2]
    at_rest.landmarks[:] = PERSON.joints[HEAD] + PERSON.offsets[TOP, 1] * (FACE + (0, 0.2, 0)) @ about_y(0.5).T
    rotations = fit_skeleton(at_rest, TIMES[:3], rays(3)).motion.in_world(HUMAN.parents)[0]
    assert np.arcsin(rotations[1, HUMAN.indices("Head", "Spine2"), 0, 2]) == pytest.approx([0.5, 0], abs=0.1)


def test_a_shin_that_is_never_seen_hangs_from_a_raised_knee():
    tracks, (hip, knee, foot) = hidden(HUMAN.subtree("LeftLeg")), HUMAN.indices("LeftUpLeg", "LeftLeg", "LeftFoot")
    tracks = assume_unseen(tracks, TIMES)
    leg, thigh = HUMAN.indices(*HUMAN.subtree("LeftLeg")), np.linalg.norm(PERSON.offsets[knee])
    tracks.positions[:, leg] += tracks.positions[:, [hip]] + (0, 0, thigh) - tracks.positions[:, [knee]]
    positions = fit_skeleton(tracks, TIMES, rays(len(TIMES))).positions
    assert normalise(positions[:, knee] - positions[:, hip])[:, 2].min() > 0.5
    assert normalise(positions[:, foot] - positions[:, knee])[:, 1].max() < -0.7


@pytest.mark.parametrize(("frames", "framing"), [(2, "upper body"), (3, "whole")])
def test_a_knee_that_is_only_glimpsed_does_not_make_a_bust_whole(frames, framing):
    assert hidden(BELOW_THE_WAIST, slice(frames, None)).framing == framing
