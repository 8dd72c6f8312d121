import numpy as np
import pytest

from fourd_core.geometry.mesh import normalise
from fourd_core.geometry.rotations import affine, from_rotation_vectors, to_rotation_vectors
from fourd_core.skeleton.hierarchy import forward_kinematics, to_local, two_bone_ik
from fourd_core.skeleton.skinning import blend_transforms, dense_weights, skin_points, strongest_influences


def random_transforms(rng, *shape):
    return affine(from_rotation_vectors(rng.normal(size=(*shape, 3))), rng.normal(size=(*shape, 3)))


def test_forward_kinematics_composes_from_each_root_and_can_be_undone(rng):
    parents, local = (-1, 0, 1, -1, 0), random_transforms(rng, 2, 5)
    world = forward_kinematics(parents, local)
    assert world[:, 2] == pytest.approx(local[:, 0] @ local[:, 1] @ local[:, 2])
    assert world[:, 3] == pytest.approx(local[:, 3])
    assert to_local(parents, world) == pytest.approx(local)


def test_a_limb_flexes_about_its_hinge_to_reach_its_target_or_straightens_towards_it(rng):
    upper, lower, hinge = np.array([0.1, -1, 0.2]), np.array([0, -0.9, -0.3]), np.array([1.0, 0, 0])
    targets = normalise(rng.normal(size=(20, 3))) * np.append(rng.uniform(0.5, 1.9, 19), 5)[:, None]
    swing, flexion = two_bone_ik(upper, lower, hinge, targets)
    ends = np.matvec(swing, upper + flexion @ lower)
    assert ends[:-1] == pytest.approx(targets[:-1])
    assert ends[-1] == pytest.approx(targets[-1] / 5 * 1.97, abs=0.01)
    assert to_rotation_vectors(flexion)[:, 1:] == pytest.approx(0)


def test_compiled_skinning_is_the_weighted_sum_of_each_joints_transform(rng):
    points, pose = rng.normal(size=(30, 3)), random_transforms(rng, 6)
    skin, homogeneous = strongest_influences(rng.random((30, 6))), np.column_stack([points, np.ones(30)])
    slow = np.einsum("pj,jrc,pc->pr", dense_weights(*skin, 6), pose[:, :3], homogeneous)
    assert skin_points(points, *skin, pose) == pytest.approx(slow)
    assert np.matvec(blend_transforms(*skin, pose), homogeneous) == pytest.approx(slow)
    for wrong in ((points, *skin, pose[:3]), (points[:9], *skin, pose)):
        with pytest.raises(IndexError, match="do not match"):
            skin_points(*wrong)
