"""How good an encoder's frozen features are, on a data set's training subjects alone."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import layer_norm, normalize, one_hot

from benchmarks.action_study import Study, source
from fourd_core.actions.model.activity import active_interval
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.encoder import Encoder
from fourd_core.actions.model.preprocessing import downsample_points, normalise_points, uniform_frame_indices
from fourd_core.actions.model.readout import clip_statistics
from fourd_core.actions.model.recogniser import pool_tubes
from fourd_core.actions.model.tubes import Tubes, build_tubes
from fourd_core.actions.training.splits import training_examples

RIDGE = 0.1
COLUMNS = ("Linear probe", "Nearest neighbour", "Nearest is the same person", "Effective rank")


@dataclass(frozen=True)
class Probe:
    batches: list[Tubes]
    labels: Int[Tensor, " clip"]
    subjects: Int[Tensor, " clip"]

    @classmethod
    def of(cls, study: Study, data: str, model_config: ModelConfig) -> "Probe":
        examples, clips = training_examples(source(data), ()), []
        for example in examples:
            frames = study.trainer.cache.recording(example, model_config.pool).points
            clips.append(normalise_points(frames[uniform_frame_indices(*active_interval(frames), model_config.frames)]))
        batches = [
            build_tubes(downsample_points(batch, model_config.points), model_config)
            for batch in torch.from_numpy(np.stack(clips)).split(32)
        ]
        return cls(batches, *torch.tensor([(example.label, example.subject) for example in examples]).T)

    @torch.no_grad()
    def embeddings(self, encoder: Encoder, readout: bool) -> Float[Tensor, "clip width"]:
        """The pooled features, or with `readout` the statistics that a readout takes."""
        if readout:
            pooled = torch.cat([clip_statistics(encoder.by_layer(tubes))[:, -1] for tubes in self.batches])
        else:
            pooled = torch.cat([pool_tubes(encoder(tubes), per_frame=False)[:, -1] for tubes in self.batches])
            pooled = layer_norm(pooled, pooled.shape[1:])
        return normalize(pooled - pooled.mean(dim=0), dim=-1)

    def scores(self, encoder: Encoder, readout: bool = False) -> list[float]:
        """`COLUMNS`. The two accuracies leave one subject out at a time. The rank would fall to 1 in a collapse."""
        features, linear = self.embeddings(encoder, readout), torch.empty_like(self.labels)
        targets, similarity = one_hot(self.labels).float(), (features @ features.T).fill_diagonal_(-2)
        for subject in self.subjects.unique():
            rest = features[others := self.subjects != subject]
            weights = torch.linalg.solve(rest.T @ rest + RIDGE * torch.eye(rest.shape[1]), rest.T @ targets[others])
            linear[~others] = (features[~others] @ weights).argmax(dim=1)
        nearest = similarity.masked_fill(self.subjects[:, None] == self.subjects, -2).argmax(dim=1)
        other_actions = similarity.masked_fill(self.labels[:, None] == self.labels, -2).argmax(dim=1)
        hits = linear == self.labels, self.labels[nearest] == self.labels, self.subjects[other_actions] == self.subjects
        spectrum = normalize(torch.linalg.svdvals(features), p=1, dim=0)
        return [*(100 * float(each.float().mean()) for each in hits), float(torch.special.entr(spectrum).sum().exp())]
