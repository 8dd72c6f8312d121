"""Dynamic4D's accuracy: `python -m benchmarks.actions TABLE`. Models that a table needs are trained first."""

import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import tyro
from tyro.conf import OmitArgPrefixes, Positional

from benchmarks.action_study import Study, load, mean_and_std, percent_correct, source, test_split
from benchmarks.table import print_table
from fourd_core import recognize
from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.data.depth import unproject_depth
from fourd_core.actions.model.preprocessing import PointFrames, corrupt_points
from fourd_core.actions.model.recogniser import Probabilities
from fourd_core.actions.predictions import CONFIDENCE_THRESHOLD
from fourd_core.actions.training.evaluation import segmentation_scores
from fourd_core.actions.training.recipes import RecogniserRecipe, SegmenterRecipe
from fourd_core.actions.training.splits import split_dataset, training_examples
from fourd_core.formats.arrays import read_arrays

PAPER_UNIT = 300
"""In MSR-Action3D's depth values."""
SHORT_PRETRAINING, SHORT_TUNING = 300, 250
FEW_LABELS: dict[str, Any] = {"label_share": 0.1, "steps": 200}
MASKED_RATE = 3e-3
"""The best of `rates`."""
SCRATCH = {"start": "scratch", "preset": "medium", "steps": 1000, "frames": 32, "anchors": 16, "readout": True}
ABLATIONS: dict[str, dict[str, Any]] = {
    "The shipped recipe": {"start": "utd"},
    "With 16 frames of 24 anchors": {"start": "utd", "frames": 16, "anchors": 24},
    "With no readout": {"start": "utd", "readout": False},
    "Not moved back towards its start": {"start": "utd", "start_share": 0.0},
    "From `synthetic`, not `utd`": {"start": "synthetic"},
    "From scratch": SCRATCH,
    "From scratch, with no ACTA": SCRATCH | {"causal": False, "motion_bias": False},
}
UNLIKE_MSR = ("cross arms", "arm curl", "sit to stand", "stand to sit", "lunge", "squat", "bowling")


def shipped(study: Study) -> None:
    def row(name: str, probabilities: Probabilities, data: str = "msr") -> list[object]:
        return [name, percent_correct(probabilities, test_split(data)), *_calibration(probabilities, data)]

    examples = test_split("msr")
    rows = [row("`msr`", plain := study.probabilities("msr", examples, np.asarray))]
    rows.append(row("Mirrored", study.probabilities("msr", examples, lambda frames: frames * (-1, 1, 1))))
    rows.append(row("As `.npy`: 800 points, other unit and origin", _from_npy()))
    rows.append(row("`utd`, on UTD-MHAD", study.probabilities("utd", test_split("utd"), np.asarray), "utd"))
    print_table(["Test", "Accuracy", "Mean confidence", "Calibration error", "Unsure", "Accuracy if sure"], rows, 1)

    names, truth = np.array(load("msr").labels), np.array([example.label for example in examples])
    errors = Counter(names[truth[plain[:, :-1].argmax(axis=1) != truth]].tolist())
    print_table(["Action", "Errors"], [list(each) for each in errors.most_common()])

    frozen = study.probabilities("msr", examples[::3], lambda frames: frames[[0] * len(frames)])
    print_table(["Nothing fits", "Unsure"], [["A frozen frame", _unsure(frozen)]], 1)


def _unsure(probabilities: Probabilities) -> float:
    return 100 * float(np.mean(probabilities[:, :-1].max(axis=1) < CONFIDENCE_THRESHOLD))


def _calibration(probabilities: Probabilities, data: str) -> list[float]:
    confidence = probabilities[:, :-1].max(axis=1)
    correct = probabilities[:, :-1].argmax(axis=1) == [example.label for example in test_split(data)]
    error = np.abs(np.bincount((confidence * 10).astype(int).clip(max=9), confidence - correct)).sum() / len(correct)
    return [
        100 * float(confidence.mean()),
        100 * error,
        _unsure(probabilities),
        100 * correct[confidence >= CONFIDENCE_THRESHOLD].mean(),
    ]


def _from_npy() -> Probabilities:
    """Through files and `recognize`, as a user would."""
    rng, labels, rows = np.random.default_rng(0), load("msr").labels, []
    with tempfile.TemporaryDirectory() as scratch:
        for example in test_split("msr"):
            clouds = (unproject_depth(depth, 280) for depth in np.moveaxis(read_arrays(example.path)["depth"], 2, 0))
            points = np.array([rng.choice(cloud, 800, replace=False) for cloud in clouds])
            np.save(path := Path(scratch, "points.npy"), (points * 0.0047 + (12, -3, 40)).astype(np.float32))
            confidences = {guess.label: guess.confidence for guess in recognize(path, top=len(labels)).top}
            rows.append([*map(confidences.get, labels), 0.0])
    return np.array(rows)


def labels(study: Study) -> None:
    """A tenth of the labels is one video of each action. All have 16 frames, no readout and a rate of their own."""
    plain: dict[str, Any] = {"steps": 500, "learning_rate": 5e-4, "frames": 16, "anchors": 24, "readout": False}
    masked: dict[str, Any] = {"start": study.masked_at_scale(), "learning_rate": MASKED_RATE}
    rows = [
        ["From scratch", *(study.over_seeds(start="scratch", preset="medium", **share) for share in (FEW_LABELS, {}))],
        ["Masked autoencoder", study.over_seeds(**masked | FEW_LABELS), study.over_seeds(**masked)],
        ["`synthetic`", study.over_seeds(**plain | FEW_LABELS), study.over_seeds(**plain)],
    ]
    print_table(["Start", "10% of the labels", "All"], rows)


def rates(study: Study) -> None:
    """The masked autoencoder's fine-tuning rate, scored on the training videos whose labels a tenth leaves out."""
    rows = []
    for rate in (2e-4, 7e-4, 3e-3):
        recipe = RecogniserRecipe(start=study.masked_at_scale(), learning_rate=rate, **FEW_LABELS)
        labelled = split_dataset(source("msr"), recipe).train
        rest = [example for example in training_examples(source("msr"), ()) if example not in labelled]
        rows.append([f"{rate:g}", percent_correct(study.probabilities(study.trained("msr", recipe), rest), rest)])
    print_table(["Rate", "Accuracy"], rows, 1)


def seeds(study: Study) -> None:
    """For each fine-tune: its accuracy, and how often it is unsure of known and of unknown actions."""
    rows = []
    for seed in study.seeds:
        model = study.trained("msr", RecogniserRecipe(start="utd", rejection_cosine=0.63, seed=seed))
        known, unknown = (study.probabilities(model, each, np.asarray) for each in (test_split("msr"), _unlike_msr()))
        rows.append([percent_correct(known, test_split("msr")), _unsure(known), _unsure(unknown)])
    table: list[list[object]] = [[seed, *row] for seed, row in zip(study.seeds, rows, strict=True)]
    table.append(["Mean", *map(mean_and_std, np.transpose(rows))])
    print_table(["Seed", "Accuracy", "Known actions unsure", "Unknown actions unsure"], table, 1)


def _unlike_msr() -> list[LabelledRecording]:
    classes = source("utd").dataset.classes
    return [example for example in test_split("utd") if classes[example.label] in UNLIKE_MSR]  # type: ignore[index]


def windows(study: Study) -> None:
    """The papers' protocol: a video's label is the sum of the softmaxes of all its windows of 24 consecutive frames."""

    def score(model: str | Path) -> float:
        recogniser, rows = load(model), []
        for example in test_split("msr"):
            frames = study.frames(recogniser, example)
            starts = range(max(len(frames) - 24, 0) + 1)
            logits = recogniser.logits([recogniser.window(frames, at, at + 24) for at in starts])
            rows.append(logits[:, -1].softmax(dim=-1).sum(dim=0))
        return percent_correct(torch.stack(rows).numpy(), test_split("msr"))

    print_table(["Model", "Accuracy"], [["`msr`", score("msr")]], 1)


def robustness(study: Study) -> None:
    corruptions = {f"Noise {noise}": (noise * PAPER_UNIT, 0.0) for noise in (0.01, 0.03, 0.05)}
    corruptions |= {f"{dropped:.0%} dropped": (0.0, dropped) for dropped in (0.4, 0.7, 0.9)}

    def corrupt(noise: float, dropped: float, frames: PointFrames) -> PointFrames:
        return corrupt_points(frames, noise, dropped)

    thirds = test_split("msr")[::3]
    sweeps = [partial(corrupt, *corruption) for corruption in corruptions.values()]
    print_table(
        list(corruptions), [[percent_correct(study.probabilities("msr", thirds, x), thirds) for x in sweeps]], 1
    )


def ablations(study: Study) -> None:
    print_table(["Variant", "Accuracy"], [[name, study.over_seeds(**options)] for name, options in ABLATIONS.items()])


def transfer(study: Study) -> None:
    encoder = study.encoder(steps=SHORT_PRETRAINING)
    starts = {
        "From scratch": "scratch",
        "Pre-trained on MSR-Action3D": encoder,
        "Then fine-tuned on it": str(study.trained("msr", RecogniserRecipe(start=encoder, steps=SHORT_TUNING))),
    }
    rows = [[name, study.over_seeds("utd", start=start, steps=SHORT_TUNING)] for name, start in starts.items()]
    print_table(["Start", "Accuracy on UTD-MHAD"], rows)


def segments(study: Study) -> None:
    models = {"PPTr segmenter": str(study.trained("utd", SegmenterRecipe())), "The timeline of `utd`": "utd"}
    scores = {
        name: segmentation_scores(load(model), test_split("utd"), study.trainer) for name, model in models.items()
    }
    rows = [[name, *(100 * x for x in (each.accuracy, each.edit, *each.f1))] for name, each in scores.items()]
    print_table(["Model", "Frame accuracy", "Edit", "F1@10", "F1@25", "F1@50"], rows, 1)


Table = Literal["shipped", "seeds", "labels", "rates", "windows", "robustness", "ablations", "transfer", "segments"]
TABLES = shipped, seeds, labels, rates, windows, robustness, ablations, transfer, segments


def main(table: Positional[Table], study: OmitArgPrefixes[Study] = Study()) -> None:
    next(each for each in TABLES if each.__name__ == table)(study)


if __name__ == "__main__":
    tyro.cli(main)
