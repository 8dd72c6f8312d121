import numpy as np
import pytest

from fourd_core.formats.characters import list_people
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.motion_library import read_motion_library
from fourd_core.pipelines.person import mean_person
from fourd_core.skeleton.body_plans import FACING_JOINTS, HUMAN, LANDMARKS, QUADRUPED
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.bodies.pets import CATS, random_pet
from fourd_core.synthetic.motion.hands_in_front import hands_in_front
from fourd_core.synthetic.motion.human_poses import blended_poses, standing
from fourd_core.synthetic.motion.library import LibrarySampler
from fourd_core.synthetic.motion.random_poses import PET_MOTION, MotionRange, random_motion
from fourd_core.synthetic.rendering.domain_randomisation import render_randomised
from fourd_core.training.subjects import CLOSE_UPS

HANDS_AND_CHEST = ("LeftHand", "RightHand"), ("Spine2",)


def test_a_close_up_has_its_face_in_view_and_not_its_feet(data, rng):
    person = Person.of(read_character(list_people(data)[0].path))
    for _ in range(6):
        (frame,) = render_randomised(person.play(blended_poses(standing, np.zeros(1), rng)), CLOSE_UPS, False, rng)
        truth, (head, *feet) = frame.truth, HUMAN.indices("Head", "LeftFoot", "RightFoot")
        assert not frame.in_view[feet].any() and np.isnan(frame.in_view[QUADRUPED.rows]).all()
        assert np.abs(frame.camera.project(truth.mesh.vertices)[:, :2] / len(frame.mask) - 0.5).max() < 0.501
        nose, left, right = truth.landmarks[[LANDMARKS.index(name) for name in ("Nose", "LeftEar", "RightEar")]]
        forwards = truth.facings[FACING_JOINTS.index("Head")]
        assert (nose - truth.joints[head]) @ forwards > 0.05
        assert np.cross(left - right, truth.joints[head + 1] - truth.joints[head]) @ forwards > 0, "Even in a mirror."


def test_a_hand_is_often_before_the_trunk_in_the_actions_of_the_hands(rng):
    person = mean_person()
    poses = [pose for _ in range(40) for pose in person.play(hands_in_front(np.array([0, 0.2]), rng))]
    hands, chest = (np.array([pose.joints[HUMAN.indices(*names)] for pose in poses]) for names in HANDS_AND_CHEST)
    x, _, z = np.moveaxis(hands - chest, -1, 0)
    assert ((np.abs(x) < 0.2) & (z > 0.15)).any(axis=1).mean() > 0.4
    assert np.abs(hands[::2] - hands[1::2]).mean() > 0.02, "They move."


def test_a_walk_has_one_foot_down_at_a_time_and_no_hand(data):
    sampler = LibrarySampler(read_motion_library(data, "test"))
    walk = next(clip for clip in sampler.library.clips if clip.action == "walk")
    contacts = sampler.play(walk, np.arange(len(walk.hips)) / 15).contacts
    toes = contacts[:, HUMAN.indices("LeftToeBase", "RightToeBase")]
    assert 0.2 < toes.mean() < 0.8 and not contacts[:, HUMAN.indices("LeftHand", "Hips")].any()


def test_a_sitting_cat_has_its_rump_and_its_paws_on_one_level(rng):
    cats, sitting = [random_pet(CATS, rng, cells=20) for _ in range(8)], PET_MOTION.postures["sit"]
    motion = MotionRange({"sit": sitting}, (1, 1), PET_MOTION.limbs, PET_MOTION.gaits)
    joints = np.mean([cat.play(random_motion(QUADRUPED, np.zeros(1), rng, motion))[0].joints for cat in cats], axis=0)
    paw, hock, pelvis, withers = joints[QUADRUPED.rows][
        QUADRUPED.indices("left_front_foot", "left_hock", "pelvis", "withers"), 1
    ]
    assert hock == pytest.approx(paw, abs=0.25) and withers - pelvis > 0.65
