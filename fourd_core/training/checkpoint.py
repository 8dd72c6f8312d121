"""A training run's saved state: the trained tensors, the optimisers, the losses, and the recipe that they came from."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.optim import Optimizer

from fourd_core.errors import InputError, reading
from fourd_core.formats.atomic import atomic_write
from fourd_core.runtime.hashing import settings_hash

FORMAT_VERSION = 1
CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass
class TrainingHistory:
    losses: list[float]
    """One for each step so far."""
    seconds: float


def data_digest(files: Iterable[Path]) -> str:
    """Identifies training data by its files' names and sizes, so that a run can resume with a copy of it."""
    return settings_hash([(file.name, file.stat().st_size if file.is_file() else None) for file in files])


def saved_parameter_names(folder: Path) -> set[str]:
    """Those in the checkpoint that the training loop keeps in `folder`, if there is one."""
    if not (path := folder / CHECKPOINT_FILE).exists():
        return set()
    with reading(path, "a checkpoint", SafetensorError), safe_open(path, "pt") as file:
        return {name.removeprefix("model/") for name in list(file.keys())}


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
        with reading(self.path, "a checkpoint", SafetensorError, ValueError), safe_open(self.path, "pt") as file:
            saved, header = load_file(self.path), file.metadata() or {}
            version, recipe = int(header.get("format_version", 1)), json.loads(header.get("recipe", "{}"))
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer fourd: upgrade, or choose another folder.")
        weights = _with_prefix(saved, "model/")
        if {name: x.shape for name, x in weights.items()} != {name: x.shape for name, x in self.tensors.items()}:
            raise InputError(f"{self.path} belongs to another model: choose another folder to start afresh.")
        self._check_recipe(recipe)

        for name, tensor in self.tensors.items():
            tensor.detach().copy_(weights[name])
        for number, optimiser in enumerate(self.optimisers):
            for index, parameter in enumerate(p for group in optimiser.param_groups for p in group["params"]):
                state = _with_prefix(saved, f"optimiser {number}/{index}/")
                # Copies, because Windows cannot replace the file while a tensor maps it.
                optimiser.state[parameter] = {name: x.to(parameter.device, copy=True) for name, x in state.items()}
        return TrainingHistory(saved["losses"].tolist(), float(header.get("seconds", 0)))

    @property
    def _recipe_json(self) -> str:
        return json.dumps(dict(self.recipe), default=str)

    def _check_recipe(self, saved: dict[str, object]) -> None:
        """What an earlier version did not record is taken to be unchanged."""
        for name, value in json.loads(self._recipe_json).items():
            if name != "steps" and saved.get(name, value) != value:
                change = f"another --{name.replace('_', '-')} ({saved[name]}, not {value})"
                raise InputError(f"{self.path} was trained with {change}: choose another folder to start afresh.")


def _with_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
