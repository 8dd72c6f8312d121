"""Which of a data set's recordings a recipe trains on, sets aside and is tested on."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from fourd_core.actions.data.datasets import ActionDataset, LabelledRecording, open_dataset
from fourd_core.actions.training.recipes import RecogniserRecipe
from fourd_core.errors import InputError
from fourd_core.runtime.hub import data_folder
from fourd_core.settings import Layout

FOLDERS: dict[Layout, str] = {"msr": "msr_action3d", "utd": "utd_mhad"}
"""The data sets that can be given by name."""
TERMS: dict[Layout, str] = {
    "msr": "MSR-Action3D (Li, Zhang and Liu, 2010) has no known licence: for research and demonstration only.",
    "utd": "UTD-MHAD (Chen, Jafari and Kehtarnavaz, 2015) is called public domain by its paper, "
    "with no formal licence.",
}


@dataclass(frozen=True)
class DataSource:
    name: str
    dataset: ActionDataset
    terms: tuple[str, ...] = ()
    either_hand: bool = False
    """It is known that no class is another's mirror image."""


@dataclass(frozen=True)
class DataSplit:
    source: DataSource
    classes: tuple[str, ...]
    train: list[LabelledRecording]
    held_out: list[LabelledRecording]
    test: list[LabelledRecording]


def open_source(data: str, layout: Layout = "folders") -> DataSource:
    """`data` is msr, utd, or a folder in this `layout`."""
    named = next((name for name in FOLDERS if name == data), None)
    folder, layout = (data_folder() / FOLDERS[named], named) if named else (Path(data), layout)
    if named and not folder.is_dir():
        raise InputError(f"{folder} does not exist: set FOURD_DATA, or give the data's folder with --layout {named}.")
    terms = (TERMS[layout],) if layout in TERMS else ()
    return DataSource(Path(data).resolve().name, open_dataset(folder, layout), terms, either_hand=layout in FOLDERS)


def training_examples(source: DataSource, held_out: Collection[int]) -> list[LabelledRecording]:
    examples = [example for example in source.dataset.examples if not example.test]
    if unknown := set(held_out) - {example.subject for example in examples}:
        raise InputError(f"{source.name} has no training subject {min(unknown)} to hold out.")
    if not (examples := [example for example in examples if example.subject not in held_out]):
        raise InputError(f"{source.name} has no recordings left to train on.")
    return examples


def split_dataset(source: DataSource, recipe: RecogniserRecipe) -> DataSplit:
    rng, classes, examples = np.random.default_rng([recipe.seed, 0]), source.dataset.classes, source.dataset.examples
    if len(classes) < (recipe.ways or 2):
        raise InputError(f"{source.name} needs at least {recipe.ways or 2} classes, and has {len(classes)}.")
    if recipe.ways:
        if any(isinstance(example.label, tuple) for example in examples):
            raise InputError(f"--ways needs one label for each recording, and {source.name} has one for each frame.")
        kept: list[object] = sorted(rng.choice(len(classes), recipe.ways, replace=False).tolist())
        examples = tuple(replace(each, label=kept.index(each.label)) for each in examples if each.label in kept)
        classes = tuple(name for label, name in enumerate(classes) if label in kept)

    usable = training_examples(replace(source, dataset=ActionDataset(classes, examples)), recipe.held_out)
    train, held_out = [], [example for example in examples if example.subject in recipe.held_out]
    for _, members in groupby(sorted(usable, key=_stratum), _stratum):
        shuffled = sorted(members, key=lambda _: rng.random())
        held_count = min(round(recipe.held_share * len(shuffled)), len(shuffled) - 1)
        held_out += shuffled[:held_count]
        train += shuffled[held_count:][
            : recipe.shots or max(round(recipe.label_share * (len(shuffled) - held_count)), 1)
        ]
    return DataSplit(source, classes, train, held_out, [example for example in examples if example.test])


def _stratum(example: LabelledRecording) -> int:
    return example.label if isinstance(example.label, int) else -1
