"""The one training loop: resumable, on Accelerate, with progress and a loss plot.

A step's data and noise follow from its number alone, so a resumed run ends with the same weights as an unbroken one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator
from jaxtyping import Float
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from fourd_core.errors import InputError, reading
from fourd_core.progress import Progress

CHECKPOINT_FORMAT = "1"
CHECKPOINT_EVERY = 100

Loss = Callable[[nn.Module, int], Float[Tensor, ""]]
"""Takes the model and the number of a batch. With several processes, each step has one batch for each."""


@dataclass(frozen=True)
class Schedule:
    """Warm up, hold, then fall to zero. Until the fall starts, a run can be resumed with more steps at no cost."""

    steps: int
    warm_up: int = 60
    falling_share: float = 0.45

    def factor(self, step: int) -> float:
        return min((step + 1) / self.warm_up, 1.0, (self.steps - step) / (self.falling_share * self.steps))


def train(
    model: nn.Module,
    optimisers: list[Optimizer],
    loss: Loss,
    schedule: Schedule,
    folder: Path,
    accelerator: Accelerator,
    progress: Progress,
) -> list[float]:
    """Train `model` in place, from the checkpoint in `folder` if there is one. Returns every step's loss."""
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    checkpoint = folder / "checkpoint.safetensors"
    prepared = accelerator.prepare(model)
    losses = _restore(checkpoint, model, optimisers) if checkpoint.exists() else []
    for step in range(len(losses), schedule.steps):
        for group, rate in groups:
            group["lr"] = rate * schedule.factor(step)
        value = loss(prepared, step * accelerator.num_processes + accelerator.process_index)
        accelerator.backward(value)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        losses.append(float(accelerator.reduce(value.detach(), "mean")))
        if accelerator.is_main_process:
            if len(losses) % CHECKPOINT_EVERY == 0 or len(losses) == schedule.steps:
                _save(checkpoint, model, optimisers, losses)
                _plot(folder / "loss.png", losses)
            progress("Training", len(losses), schedule.steps)
    return losses


def _trained(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def _save(path: Path, model: nn.Module, optimisers: list[Optimizer], losses: list[float]) -> None:
    tensors = {"losses": torch.tensor(losses)} | {f"model/{name}": p.detach() for name, p in _trained(model).items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser {number}/{index}/{name}": value for name, value in state.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, partial := path.with_suffix(".partial"), {"format_version": CHECKPOINT_FORMAT})
    partial.replace(path)


def _restore(path: Path, model: nn.Module, optimisers: list[Optimizer]) -> list[float]:
    with reading(path, "a checkpoint", SafetensorError):
        tensors = load_file(path)

    def under(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

    saved = under("model/")
    if {name: p.shape for name, p in saved.items()} != {name: p.shape for name, p in _trained(model).items()}:
        raise InputError(f"{path} belongs to another model: choose another folder to start afresh.")
    model.load_state_dict(model.state_dict() | saved)
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in under(f"optimiser {number}/").items():
            owner, name = key.split("/")
            state.setdefault(int(owner), {})[name] = value
        for index, parameter in enumerate(p for group in optimiser.param_groups for p in group["params"]):
            optimiser.state[parameter] = {
                name: value.to(parameter.device) if value.ndim else value
                for name, value in state.get(index, {}).items()
            }
    return tensors["losses"].tolist()


def _plot(path: Path, losses: list[float]) -> None:
    from matplotlib.figure import Figure
    from scipy.ndimage import uniform_filter1d

    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "step", "ylabel": "loss", "yscale": "log"})
    axes.plot(losses, color="tab:blue", alpha=0.2)
    axes.plot(uniform_filter1d(losses, 64), color="tab:blue")
    figure.savefig(path, dpi=110)
