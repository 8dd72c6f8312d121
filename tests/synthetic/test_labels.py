"""The true joints stay true through every augmentation."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.characters import list_animals, list_motions, list_people, read_landmarks
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.mesh import normalise
from fourd_core.render.raster import depth_peel
from fourd_core.skeleton.body_plans import HUMAN, JOINTS, QUADRUPED, TWINS
from fourd_core.synthetic.bodies.characters import SourceCharacter, random_character_poses
from fourd_core.synthetic.bodies.people import Person, random_person_poses
from fourd_core.synthetic.motion.captures import sample_motion
from fourd_core.synthetic.motion.people import HumanMotionSampler
from fourd_core.synthetic.rendering.domain_randomisation import Randomisation, render_randomised
from fourd_core.synthetic.sensors.degradation import FrameDegradation
from fourd_core.training.subjects import SubjectSampler
from tests.clips import iou, walk

TIMES = np.arange(2) / 15


@pytest.fixture(scope="module")
def character(data):
    return read_character(list_people(data)[0].path)


@pytest.fixture(scope="module")
def motion(data):
    return read_bvh(data / "mocap" / "cmu_07_01.bvh")


def test_the_joints_have_the_datas_names(character, data):
    assert set(HUMAN.joints) == set(character.nodes.names) - {"Body"}
    assert all(set(landmarks) == set(QUADRUPED.joints) for landmarks in read_landmarks(data).values())
    assert [JOINTS[TWINS[JOINTS.index(x)]] for x in ("LeftHand", "right_hock", "Hips")] == [
        "RightHand",
        "left_hock",
        "Hips",
    ]


def test_a_person_keeps_their_bone_lengths_and_takes_the_motions_angles(character, motion):
    person = Person.of(character)
    joints = person.play(sample_motion(motion, np.array([0.7])))[0].joints[HUMAN.rows]
    lengths = [np.linalg.norm(np.subtract(*x[HUMAN.bones.T]), axis=1) for x in (joints, person.joints)]
    np.testing.assert_allclose(*lengths, atol=1e-6)
    source = motion.nodes.world_transforms(motion.animation, 0.7)[:, :3, 3]
    for names in (
        ("LeftUpLeg", "LeftLeg", "LeftFoot"),
        ("RightUpLeg", "RightLeg", "RightFoot"),
        ("LeftArm", "LeftForeArm", "LeftHand"),
    ):
        limbs = joints[HUMAN.indices(*names)], source[[motion.nodes.names.index(name) for name in names]]
        ours, theirs = (np.degrees(np.arccos(np.dot(*normalise(np.diff(limb, axis=0))))) for limb in limbs)
        assert ours == pytest.approx(theirs, abs=3)
    assert np.linalg.norm(joints - joints[0] - person.joints + person.joints[0], axis=1).max() > 0.5


@pytest.mark.parametrize("plan", [HUMAN, QUADRUPED], ids=lambda plan: plan.name)
def test_rendered_joints_lie_on_the_subject_with_its_left_on_its_left(plan, character, motion, data, rng):
    path = data / "animals" / "horse.glb"
    horse = SourceCharacter(read_character(path), read_landmarks(data)[path], hierarchical=False)
    for _ in range(8):
        if plan is HUMAN:
            poses = random_person_poses(Person.of(character), HumanMotionSampler([motion]).whole, TIMES, rng)
            axes = ("RightUpLeg", "LeftUpLeg"), ("LeftFoot", "LeftLeg"), ("LeftFoot", "LeftToe_End")
        else:
            poses = random_character_poses(horse, TIMES, rng)
            axes = ("right_hip", "left_hip"), ("left_hock", "pelvis"), ("pelvis", "withers")
        for frame in render_randomised(poses, Randomisation(), True, rng):
            joints = frame.truth.joints[plan.rows]
            assert np.isnan(frame.truth.joints).any(axis=1).sum() == len(JOINTS) - len(joints)
            left, up, forward = (np.diff(joints[plan.indices(*names)], axis=0)[0] for names in axes)
            assert np.cross(left, up) @ forward > 0
            covered = binary_dilation(depth_peel(frame.truth.mesh, frame.camera).faces[..., 0] >= 0, iterations=2)
            x, y, _ = frame.camera.project(joints[plan.indices(*plan.limb_joints)]).astype(int).T
            assert covered[y, x].all()


def test_each_frame_of_a_hard_clip_has_its_own_flaws(rng):
    image, mask = walk().pictures[0][..., :3], walk().masks[0]
    flaws = FrameDegradation(rng, occluder_share=1)
    masks = [flaws.apply(image, mask)[1] for _ in range(5)]
    assert max(iou(a, b) for a, b in pairwise(masks)) < 0.95
    assert (np.sum(masks, axis=0) >= 3)[mask].mean() > 0.9


def test_only_the_training_split_is_sampled(data):
    entries = [entry for listed in (list_people, list_animals, list_motions) for entry in listed(data)]
    splits = {entry.path: entry.split for entry in entries}
    assert {splits[path] for path in SubjectSampler(data).files if path in splits} == {"train"}
