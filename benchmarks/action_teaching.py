"""Teaching from a few recordings: `python -m benchmarks.action_teaching`.

Teaching leaves the encoder as it is, so each video is embedded once and an episode is a product of matrices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import tyro
from torch import Tensor
from torch.nn.functional import normalize, pad
from tyro.conf import OmitArgPrefixes

from benchmarks.action_study import Study, source
from benchmarks.table import print_table
from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.model.recogniser import LOGIT_SCALE, Recogniser
from fourd_core.actions.predictions import CONFIDENCE_THRESHOLD
from fourd_core.actions.training.finetuning import train_recogniser
from fourd_core.actions.training.recipes import FEW_SHOT
from fourd_core.actions.training.splits import split_dataset

EPISODES = 400
TASKS = ((2, 3), (5, 1), (5, 3), (10, 1), (10, 5))
"""Ways and shots."""


@dataclass(frozen=True)
class Embedded:
    embeddings: Tensor
    labels: np.ndarray
    subjects: np.ndarray

    @classmethod
    def of(cls, study: Study, recogniser: Recogniser, examples: Sequence[LabelledRecording]) -> "Embedded":
        embeddings = torch.stack([recogniser.embedding(study.frames(recogniser, example)) for example in examples])
        return cls(embeddings, *np.transpose([(example.label, example.subject) for example in examples]))


def episodes(videos: Embedded, query_subjects: Sequence[int], ways: int, shots: int) -> list[float]:
    """The accuracy, and how often it is unsure of taught actions and of the data set's others.

    Each episode is scored on one person, and taught from the training subjects other than that one.
    """
    rng, correct, known, unknown = np.random.default_rng(0), [], [], []
    for _ in range(EPISODES):
        classes, subject = rng.permutation(np.unique(videos.labels))[:ways], rng.choice(query_subjects)
        support = (videos.subjects != subject) & (videos.subjects <= 5)
        chosen = (rng.permutation(np.flatnonzero(support & (videos.labels == label)))[:shots] for label in classes)
        means = normalize(torch.stack([videos.embeddings[each].sum(dim=0) for each in chosen]), dim=-1)
        cosines, labels = (
            videos.embeddings[videos.subjects == subject] @ means.T,
            videos.labels[videos.subjects == subject],
        )
        logits = LOGIT_SCALE * pad(cosines, (0, 1), value=FEW_SHOT.rejection_cosine) / (FEW_SHOT.temperature or 1)
        unsure, taught = (
            (logits.softmax(dim=1)[:, :-1].amax(dim=1) < CONFIDENCE_THRESHOLD).numpy(),
            np.isin(labels, classes),
        )
        correct += list((classes[cosines.argmax(dim=1)] == labels)[taught])
        known += list(unsure[taught])
        unknown += list(unsure[~taught])
    return [100 * float(np.mean(each)) for each in (correct, known, unknown)]


def main(study: OmitArgPrefixes[Study] = Study(), validation: bool = False) -> None:
    """With `validation`, the training subjects are scored in place of the test subjects."""
    examples = [example for example in source("msr").dataset.examples if not (validation and example.test)]
    subjects = range(1, 6) if validation else range(6, 11)
    starts = {
        "Untrained": "scratch",
        "Masked autoencoder": study.masked_at_scale(),
        "`synthetic`": "synthetic",
    }
    rows = []
    for name, start in starts.items():
        recipe = replace(FEW_SHOT, start=start, preset="medium", ways=2, shots=1)
        videos = Embedded.of(
            study, train_recogniser(split_dataset(source("msr"), recipe), recipe, study.trainer), examples
        )
        accuracy, known, unknown = np.transpose([episodes(videos, subjects, *task) for task in TASKS])
        rows.append([name, *accuracy])
    rows += [["Its taught actions unsure", *known], ["Its other actions unsure", *unknown]]
    print_table(["Encoder", *(f"{ways}-way {shots}-shot" for ways, shots in TASKS)], rows, 1)


if __name__ == "__main__":
    tyro.cli(main)
