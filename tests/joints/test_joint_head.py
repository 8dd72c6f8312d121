from dataclasses import replace

import numpy as np
import pytest
import torch

from fourd_core import GenerateSettings, InputError
from fourd_core.geometry.camera import Camera
from fourd_core.joints.coordinates import from_crop_coordinates, to_crop_coordinates
from fourd_core.joints.estimator import JointEstimator
from fourd_core.joints.storage import JOINTS_FILE, read_joint_head
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.swit.adapter import apply_adapters
from fourd_core.swit.sampling import SamplingResources, sample
from fourd_core.swit.window import AttentionWindow
from fourd_core.training.batches import LatentBatch, collate
from tests.clips import CAMERA, walk


@pytest.fixture(scope="module")
def conditions(backbone):
    return backbone.encode_images([backbone.crop(x[..., :3], x[..., 3] > 127, CAMERA) for x in walk().pictures[:5]])


def estimated(backbone, conditions, window):
    return np.array([estimate.joints for estimate in JointEstimator(backbone, window).estimate(conditions)])


def test_crop_coordinates_are_the_pictures_and_can_be_undone(rng):
    points = rng.normal((0, 0, -5), 0.4, (6, 3))
    coordinates = to_crop_coordinates(points, 5.0, 0.2)
    np.testing.assert_allclose(coordinates[:, :2] + 1, Camera(2, 2, 5).project(points)[:, :2])
    np.testing.assert_allclose(from_crop_coordinates(coordinates, 2.5, 0.2), points / 2)


def test_streaming_equals_the_padded_clip_that_training_sees(backbone, conditions):
    frames = [
        LatentBatch(torch.randn(backbone.latent_shape)[x.token_positions], x.token_positions, x) for x in conditions
    ]
    (batch,) = collate([frames], 1)
    assert (batch.token_positions < 0).any()
    network = apply_adapters(backbone.network, [backbone.temporal_adapter])
    state = network.final_state(batch.latents, torch.ones(1), batch.condition, AttentionWindow(5, self_blocks="full"))
    expected = read_joint_head(backbone.folder / JOINTS_FILE, backbone.digest)(state).joints[0]
    np.testing.assert_allclose(estimated(backbone, conditions, 5), expected, atol=1e-4)


@pytest.mark.parametrize(("window", "depends"), [(1, False), (3, True)])
def test_only_the_window_lets_a_frame_depend_on_its_neighbour(backbone, conditions, window, depends):
    changed = [conditions[0], replace(conditions[1], features=0 * conditions[1].features)]
    first = [estimated(backbone, clip, window)[0] for clip in (conditions[:2], changed)]
    assert np.array_equal(*first) != depends


def test_a_head_is_refused_on_other_weights(backbone):
    with pytest.raises(InputError, match="trained with other compact weights"):
        read_joint_head(backbone.folder / JOINTS_FILE, "0123")


def test_finding_the_joints_does_the_first_step_of_sampling(backbone):
    frames = zip(walk().pictures[:3], walk().masks, strict=False)
    conditions = backbone.encode_images([backbone.crop(picture[..., :3], mask, CAMERA) for picture, mask in frames])
    estimator, sampling = JointEstimator(backbone, 5), choose_sampling(backbone, GenerateSettings())
    assert estimator.shares_first_step(backbone, sampling)
    assert not estimator.shares_first_step(backbone, choose_sampling(backbone, GenerateSettings(window=3)))
    spared = SamplingResources(first_predictions=[each.prediction for each in estimator.estimate(conditions)])
    ours, whole = (list(sample(backbone, conditions, sampling, each)) for each in (spared, SamplingResources()))
    torch.testing.assert_close(ours, whole, atol=1e-4, rtol=0)
