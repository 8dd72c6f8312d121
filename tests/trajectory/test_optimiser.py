from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from fourd_core.geometry.camera import Camera
from fourd_core.render.raster import depth_peel
from fourd_core.trajectory import optimiser
from fourd_core.trajectory.loss import LossWeights, TargetMasks, silhouette_loss
from fourd_core.trajectory.optimiser import OptimiserConfig, fit_focal_length, fit_poses, initial_fit, refine
from fourd_core.trajectory.targets import SilhouetteTarget
from tests.clips import STATIC_CAMERA, route_clip

CAMERA = STATIC_CAMERA.camera


def max_error(positions, clip):
    """In subject lengths. The subject is about four from the camera."""
    return np.linalg.norm(positions - clip.positions, axis=1).max()


def fitted(clip):
    return np.array([position for position, _ in fit_poses(clip.mesh_and_mask, clip.times, CAMERA, OptimiserConfig())])


def targets_of(clip):
    return [SilhouetteTarget.of(*clip.mesh_and_mask(index)) for index in range(len(clip.times))]


def test_each_branch_of_the_loss():
    masks, rendered = torch.zeros(2, 2, 8, 8)
    masks[:, :2, :4], rendered[0, :2, 2:6], rendered[1, 6:, :4] = 1, 1, 1
    targets = TargetMasks(masks, torch.ones(2, 8, 8), torch.full((2, 2), 0.5))
    nothing = LossWeights(bce=0, dice=0, l1=0, centre=0, dice_disjoint=0, centre_disjoint=0)
    agree, differ = -(0.9 * np.log(0.9) + 0.1 * np.log(0.1)), -(0.9 * np.log(0.1) + 0.1 * np.log(0.9))
    expected = {
        "bce": [(56 * agree + 8 * differ) / 64, 0],
        "dice": [0.5, 0],
        "l1": [8 / 64, 0],
        "centre": [(2 / 16) ** 2, 0],
        "dice_disjoint": [0, 1],
        "centre_disjoint": [0, (6 / 16) ** 2],
    }
    for name, values in expected.items():
        assert silhouette_loss(rendered, targets, replace(nothing, **{name: 1})).tolist() == pytest.approx(
            values, abs=1e-5
        )


@pytest.mark.parametrize("route", ["across", "towards"])
def test_the_first_guess_is_near_and_the_fit_nearer(route):
    clip = route_clip(route, 4)
    assert max_error(initial_fit(targets_of(clip), CAMERA).positions, clip) < 0.12
    assert max_error(fitted(clip), clip) < 0.04


def test_a_jump_keeps_its_height_and_corners():
    assert fitted(route_clip("jump"))[:, 1] == pytest.approx(route_clip("jump").positions[:, 1], abs=0.005)


@pytest.mark.parametrize("without_gradients", [torch.no_grad, torch.inference_mode])
def test_a_caller_may_have_turned_gradients_off(without_gradients):
    with without_gradients():
        assert max_error(fitted(route_clip("across", 4)), route_clip("across", 4)) < 0.04


def test_the_centre_term_recovers_from_a_start_with_no_overlap():
    clip = route_clip("across", 4)
    start = replace(initial_fit(targets_of(clip), CAMERA), positions=clip.positions * 1.3 + (0.5, 1.6, 0))
    assert max_error(refine(targets_of(clip), clip.times, start, OptimiserConfig()).positions, clip) < 0.04
    assert (
        max_error(
            refine(targets_of(clip), clip.times, start, OptimiserConfig(LossWeights(centre_disjoint=0))).positions, clip
        )
        > 1
    )


def test_a_subject_partly_out_of_the_picture():
    narrow = replace(STATIC_CAMERA, camera=replace(CAMERA, width=390))
    clip = route_clip("across", 4, narrow)
    assert clip.masks[0].sum() < 0.7 * route_clip("across", 4).masks[0].sum()
    assert (
        max_error(
            np.array([at for at, _ in fit_poses(clip.mesh_and_mask, clip.times, narrow.camera, OptimiserConfig())]),
            clip,
        )
        < 0.1
    )


def test_chunks_join_up_and_only_one_is_read_at_a_time(monkeypatch):
    monkeypatch.setattr(optimiser, "CHUNK_FRAMES", 4)
    monkeypatch.setattr(optimiser, "CONTEXT_FRAMES", 2)
    clip, read = route_clip("curve", 8), []
    poses = fit_poses(
        lambda index: read.append(index) or clip.mesh_and_mask(index), clip.times, CAMERA, OptimiserConfig()
    )
    first = next(poses)
    assert max(read) == 5
    assert max_error(np.array([at for at, _ in (first, *poses)]), clip) < 0.04


def test_a_wrong_rotation_and_scale_are_fitted():
    clip, wrong = route_clip("across", 4), Rotation.from_rotvec([0, 0.1, 0.25]).as_matrix()
    meshes = [mesh.transformed(3 * wrong) for mesh in clip.meshes]
    poses = fit_poses(
        lambda index: (meshes[index], clip.masks[index]), clip.times, CAMERA, OptimiserConfig(rotations=True)
    )
    positions, rotations = map(np.array, zip(*poses, strict=True))
    assert np.degrees(Rotation.from_matrix(rotations @ wrong).magnitude()).max() < 4
    assert max_error(positions / 3, clip) < 0.1


def test_the_focal_length_is_fitted_where_the_clip_constrains_it():
    clip = route_clip("across", 4)
    found = fit_focal_length(clip.mesh_and_mask, 4, Camera.from_fov(CAMERA.width, CAMERA.height, 50), OptimiserConfig())
    assert found.fov == pytest.approx(CAMERA.fov, abs=2)
    assert fit_focal_length(clip.mesh_and_mask, 4, CAMERA, OptimiserConfig()) is None


def test_a_distant_subject_on_the_spot_leaves_the_focal_length_alone():
    mesh, long_lens = route_clip("across", 4).meshes[0], Camera.from_fov(200, 200, 8)
    mask = depth_peel(mesh.transformed(translation=np.array([0, 0, -12])), long_lens).faces[..., 0] >= 0
    assert fit_focal_length(lambda index: (mesh, mask), 3, Camera.from_fov(200, 200, 12), OptimiserConfig()) is None


@pytest.mark.gpu
def test_a_gpu_finds_the_same_path():
    clip = route_clip("curve")
    poses = fit_poses(clip.mesh_and_mask, clip.times, CAMERA, OptimiserConfig(device=torch.device("cuda")))
    assert max_error(np.array([at for at, _ in poses]), clip) < 0.08
