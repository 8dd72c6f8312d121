from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from fourd_core.finetuning.inputs import read_subject
from fourd_core.finetuning.named_rigs import rig_character
from fourd_core.formats.gltf_reader import read_character
from fourd_core.joints.estimator import JointEstimator
from fourd_core.progress import silent
from fourd_core.skeleton.asset import JointAnimation
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED
from fourd_core.skeleton.priors import PRIORS
from fourd_core.synthetic.motion.random_poses import random_motion


def random_joints(plan, rng, count=300):
    rest = PRIORS[plan.name].joints
    offsets = rest - np.vstack([rest, np.zeros(3)])[plan.parents]
    rotations = np.concatenate([random_motion(plan, np.zeros(1), rng) for _ in range(count)])
    positions = JointAnimation(np.arange(count), rotations, np.tile(offsets, (count, 1, 1))).in_world(plan.parents)[1]
    return dict(zip(plan.joints, positions.swapaxes(0, 1), strict=True))


def test_a_quadruped_grazes_rears_lies_and_turns_but_mostly_stands(rng):
    at = random_joints(QUADRUPED, rng)
    back, across = at["withers"] - at["pelvis"], at["left_hip"] - at["right_hip"]
    upright = (abs(back[:, 1]) < 0.3) & (abs(across[:, 1]) < 0.05)
    grazing, turning = upright & (at["nose"][:, 1] < 0.4), upright & (abs(at["nose"][:, 0]) > 0.6)
    kneeling = upright & (at["left_front_foot"][:, 1] > 0.4) & (at["right_hind_foot"][:, 1] > 0.3)
    assert upright.mean() > 0.5
    assert all(0.01 < x.mean() < 0.3 for x in (grazing, turning, kneeling, back[:, 1] > 0.6, abs(across[:, 1]) > 0.24))


def test_a_person_mostly_has_both_arms_down_and_never_bends_a_knee_backwards(rng):
    at = random_joints(HUMAN, rng)
    lowered = [(at[f"{side}ForeArm"] - at[f"{side}Arm"])[:, 1] < -0.08 for side in ("Left", "Right")]
    assert 0.5 < np.all(lowered, axis=0).mean() < 0.9
    motions = np.concatenate([random_motion(HUMAN, np.arange(5) / 15, rng) for _ in range(50)])
    knees = motions[:, HUMAN.indices("LeftLeg", "RightLeg")].reshape(-1, 4)
    assert Rotation.from_quat(knees).as_rotvec()[:, 0].min() >= -1e-9


@pytest.mark.slow
def test_a_known_skeleton_is_used_and_its_joints_stay_in_the_body(data, rng):
    sampler, named = read_subject(data / "animated" / "q_mannequin.glb", ())
    rig = rig_character(replace(sampler.character, animations=()), named, estimator=None, progress=silent)
    assert rig.plan is HUMAN
    for pose in (pose for _ in range(5) for pose in rig.sample_poses(2, rng)):
        joints = pose.joints[HUMAN.rows]
        assert np.isnan(joints[HUMAN.indices("HeadTop_End")]).all(), "Its skeleton has none."
        assert KDTree(pose.mesh.vertices).query(joints[HUMAN.indices(*HUMAN.limb_joints)])[0].max() < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(("name", "plan"), [("q_rat", QUADRUPED), ("m2m_trex", None)])
def test_the_network_rigs_only_a_body_plan_that_it_knows(name, plan, data, backbone):
    rig = rig_character(read_character(data / "animated" / f"{name}.glb"), None, JointEstimator(backbone, 1), silent)
    assert (rig and rig.plan) is plan
