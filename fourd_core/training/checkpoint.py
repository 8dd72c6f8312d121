"""A training run's saved state: the trained tensors, the optimisers, the losses, and the recipe that they came from."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.optim import Optimizer

from fourd_core.errors import InputError, reading
from fourd_core.formats.atomic import atomic_write
from fourd_core.formats.migrations import migrate_checkpoint, migrate_recipe
from fourd_core.runtime.hashing import settings_hash
from fourd_core.training.recipes import Recipe

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Recipe)

FORMAT_VERSION = 2
CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass
class TrainingHistory:
    losses: list[float]
    """One for each step so far."""
    seconds: float


def data_digest(files: Iterable[Path]) -> str:
    """Identifies training data by its files' names and sizes, so that a run can resume with a copy of it."""
    return settings_hash([(file.name, file.stat().st_size if file.is_file() else None) for file in files])


def recorded_recipe(folder: Path) -> dict[str, Any]:
    """That of the checkpoint that the training loop keeps in `folder`; empty if there is none."""
    if not (path := folder / CHECKPOINT_FILE).exists():
        return {}
    with _opened(path) as (file, version, recipe):
        return migrate_recipe(folder, file.keys(), recipe) if version < FORMAT_VERSION else recipe


def resumed_recipe(recipe: R, folder: Path) -> R:
    """The options that were left at their defaults take the values that the run in `folder` began with.

    So the same command resumes a run even after the defaults have changed. A finished run may be given more steps.
    """
    if not (begun := recorded_recipe(folder)):
        return recipe
    with _opened(folder / CHECKPOINT_FILE) as (file, _, _):
        own = ("start", "steps") if len(file.get_tensor("losses")) >= begun["steps"] else ("start",)
    unset = [field.name for field in fields(recipe) if getattr(recipe, field.name) == field.default]
    changes = {name: begun[name] for name in unset if name in begun and name not in own}
    changes = {name: value for name, value in changes.items() if value != getattr(recipe, name)}
    if changes:
        log.info("%s resumes as it began, with %s.", folder, ", ".join(f"{name} {x}" for name, x in changes.items()))
    return replace(recipe, **changes)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, int, dict[str, Any]]]:
    """The file, its format's version and its recipe."""
    with reading(path, "a checkpoint", SafetensorError, ValueError, KeyError), safe_open(path, "pt") as file:
        header = file.metadata() or {}
        if (version := int(header["format_version"])) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer fourd: upgrade, or choose another folder.")
        yield file, version, dict(json.loads(header.get("recipe", "{}")))


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    tensors: dict[str, Tensor]
    optimisers: list[Optimizer]
    recipe: Mapping[str, object]
    """Whatever decides the result, by the name of its flag. Only `steps` may differ when a run resumes."""

    def save(self, history: TrainingHistory) -> None:
        tensors = {f"model/{name}": tensor.detach() for name, tensor in self.tensors.items()}
        tensors["losses"] = torch.tensor(history.losses)
        for number, optimiser in enumerate(self.optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser {number}/{index}/{name}": value for name, value in state.items()}
        header = {"format_version": str(FORMAT_VERSION), "seconds": str(history.seconds), "recipe": self._recipe_json}
        with atomic_write(self.path) as partial:
            save_file(tensors, partial, header)

    def restore(self) -> TrainingHistory:
        """Load the saved state into the tensors and optimisers, if there is any."""
        if not self.path.exists():
            return TrainingHistory([], 0.0)
        with _opened(self.path) as (file, version, recipe):
            saved, seconds = load_file(self.path), float(file.metadata().get("seconds", 0))
        if version < FORMAT_VERSION:
            saved, recipe = migrate_checkpoint(saved, recipe)
        weights = _with_prefix(saved, "model/")
        if {name: x.shape for name, x in weights.items()} != {name: x.shape for name, x in self.tensors.items()}:
            raise InputError(f"{self.path} belongs to another model: delete it to start afresh.")
        self._check_recipe(recipe)

        for name, tensor in self.tensors.items():
            tensor.detach().copy_(weights[name])
        for number, optimiser in enumerate(self.optimisers):
            for index, parameter in enumerate(p for group in optimiser.param_groups for p in group["params"]):
                state = _with_prefix(saved, f"optimiser {number}/{index}/")
                # Copies, because Windows cannot replace the file while a tensor maps it.
                optimiser.state[parameter] = {name: x.to(parameter.device, copy=True) for name, x in state.items()}
        return TrainingHistory(saved["losses"].tolist(), seconds)

    @property
    def _recipe_json(self) -> str:
        return json.dumps(dict(self.recipe), default=str)

    def _check_recipe(self, saved: dict[str, object]) -> None:
        for name, value in json.loads(self._recipe_json).items():
            if name != "steps" and saved.get(name, value) != value:
                change = f"another --{name.replace('_', '-')} ({saved[name]}, not {value})"
                raise InputError(f"{self.path} was trained with {change}: delete it to start afresh.")


def _with_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
