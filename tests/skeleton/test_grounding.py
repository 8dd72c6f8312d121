from dataclasses import replace

import numpy as np
import pytest

from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.contact_detection import find_contacts
from fourd_core.skeleton.contacts import HANDS, KNUCKLES
from fourd_core.skeleton.grounding import planted
from fourd_core.skeleton.supports import part_heights, parts_of
from tests.characters import posed, positions, walker

PUSH_UP = {"Hips": (1.22, 0, 0), "Arm": (0, -1.45, -0.1), "Foot": (-0.1, 0, 0)}
CLAP = {"Arm": (0, -1.78, 0)}
APART, TOGETHER = ({"UpLeg": (0, 0, angle), "Foot": (0, 0, -angle)} for angle in (0.25, 0))


def playing(asset, *poses, fps=10):
    """With the lowest part of each pose on the floor."""
    motion = replace(posed(asset.joints, *poses), times=np.arange(len(poses)) / fps)
    heights = part_heights(HUMAN, asset.joints, motion.in_world(HUMAN.parents)[1]).min(axis=1)
    return replace(asset, motion=motion.with_root_motion(np.outer(-heights, [0, 1, 0])))


def contacts_of(asset, **options):
    return find_contacts(HUMAN, asset.joints, positions(asset), asset.motion.times, **options)


def stubby(asset):
    """With arms of half the length, and a head that reaches far forwards."""
    shoulder, neck = asset.joints[HUMAN.indices("LeftArm", "Neck")]

    def warp(points):
        x, y, z = points.T
        x = x - np.sign(x) * (np.abs(x) - shoulder[0]).clip(0) / 2
        return np.column_stack([x, y, z * np.where(y > neck[1] + 0.1, 12, 1)]).astype(points.dtype)

    return replace(asset, joints=warp(asset.joints), mesh=asset.mesh.with_vertices(warp(asset.mesh.vertices)))


def undersides(asset, joint):
    own = HUMAN.subtrees[asset.influences[:, 0], joint] > 0
    return np.array([pose.vertices[own, 1].min() for pose in asset.poses()])


@pytest.mark.parametrize("fps", [5, 60])
def test_a_push_up_rests_on_hands_and_feet_whatever_the_proportions(fps):
    poses = [PUSH_UP] * (fps // 2 + 1)
    contacts = contacts_of(playing(walker(0), *poses, fps=fps))
    resting = {
        HUMAN.joints[part.joints[-1]] for part, down in zip(parts_of(HUMAN), contacts.down.T, strict=True) if down.all()
    }
    assert resting == {"LeftFoot", "RightFoot", "LeftHand", "RightHand"}
    copied = playing(stubby(walker(0)), *poses, fps=fps)
    assert undersides(copied, HANDS[0]).min() > 0.1
    kept = planted(copied, contacts)
    for joint in (0, *HUMAN.indices(*resting)):
        assert undersides(kept, joint) == pytest.approx(0, abs=0.01)


def test_a_hidden_hand_that_is_guessed_too_high_is_down_with_the_other():
    asset = playing(walker(0), *[PUSH_UP] * 6)
    guessed, confidences = positions(asset), np.ones((6, len(HUMAN.joints)))
    guessed[:, HANDS[0], 1] += 0.3
    hand = [part.joints[0] for part in parts_of(HUMAN)].index(HANDS[0])
    for confidences[:, HANDS[0]], down in ((0.9, False), (0.2, True)):
        found = find_contacts(HUMAN, asset.joints, guessed, asset.motion.times, confidences=confidences)
        assert (found.down[:, hand] == down).all()


def test_jumping_jacks_at_five_frames_a_second_spread_their_feet():
    asset = playing(walker(0), *[APART, APART, TOGETHER, TOGETHER] * 2, APART, TOGETHER, fps=5)
    contacts = contacts_of(asset)
    assert contacts.down[:, :2].all() and len(contacts.stances(0)) == 6
    ankles = HUMAN.indices("LeftFoot", "RightFoot")
    assert positions(planted(asset, contacts))[:, ankles] == pytest.approx(positions(asset)[:, ankles], abs=0.01)


def test_hands_that_meet_still_meet_on_shorter_arms():
    contacts, copied = contacts_of(playing(walker(0), CLAP, CLAP)), playing(stubby(walker(0)), CLAP, CLAP)
    before, after = (np.ptp(positions(each)[0, KNUCKLES, 0]) for each in (copied, planted(copied, contacts)))
    assert before > 0.2 and after < 0.07
