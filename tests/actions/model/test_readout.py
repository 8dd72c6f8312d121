from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize, one_hot

from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.encoder import build_encoder
from fourd_core.actions.model.readout import DEVIATION_WEIGHT, PART_WEIGHT, Readout, clip_statistics, statistic_count
from fourd_core.actions.model.storage import read_recogniser, resolve_weights
from fourd_core.actions.model.tubes import build_tubes


def test_each_steps_statistics_are_those_of_the_clip_so_far():
    layers = list(torch.randn(4, 2, 8, 5, 6))
    for step, ours in enumerate(clip_statistics(layers).unbind(dim=1)):
        expected = []
        for tubes in (features[:, : step + 1].flatten(1, 2) for features in layers[1:]):
            expected += [tubes.amax(dim=1), tubes.mean(dim=1), DEVIATION_WEIGHT * tubes.std(dim=1, correction=0)]
        expected += [PART_WEIGHT * part.amax(dim=(1, 2)) for part in layers[-1][:, : step + 1].split(2, dim=1)]
        begun = 6 * len(expected)
        torch.testing.assert_close(ours[:, :begun], torch.cat(expected, dim=1), atol=1e-4, rtol=0)
        assert ours[:, begun:].isneginf().all()


@pytest.mark.parametrize("sizes", [{"layers": 4}, {"layers": 2, "frames": 4}, {"encoder": "pptr", "frames": 10}])
def test_a_readout_fits_any_encoder_and_scores_an_unfinished_clip(clips, sizes):
    config = replace(ModelConfig(width=16, anchors=8), **sizes)
    statistics = clip_statistics(build_encoder(config).by_layer(build_tubes(clips[:, : config.frames], config)))
    assert statistics.shape[-1] == statistic_count(config)
    scores = Readout.fitted(statistics[:, -1].detach(), torch.eye(2), ridge=0.1)(statistics)
    assert scores.isfinite().all()
    assert scores[:, -1].argmax(dim=1).tolist() == [0, 1]


def test_the_readout_is_the_ridge_regression():
    statistics, targets = torch.randn(40, 9) + 3, one_hot(torch.arange(40) % 3).float()
    inputs = torch.cat([normalize(statistics - statistics.mean(dim=0), dim=1), 0.5 * torch.eye(9)])
    weights = torch.linalg.lstsq(inputs, torch.cat([targets, torch.zeros(9, 3)])).solution
    torch.testing.assert_close(Readout.fitted(statistics, targets, ridge=0.25)(statistics), inputs[:40] @ weights)


def test_a_recogniser_knows_its_actions_in_half_of_the_frames(clips):
    recogniser = read_recogniser(resolve_weights("msr"))
    coarse = recogniser.with_frames(16)
    labels = coarse.logits(list(clips.numpy()))[:, -1, :-1].argmax(dim=1)
    assert [recogniser.labels[label] for label in labels] == ["high arm wave", "side kick"]
    assert (recogniser.model_config.frames, coarse.model_config.frames) == (32, 16)
