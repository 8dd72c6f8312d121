"""The one training loop: resumable, on Accelerate, with progress and a loss plot.

Each batch and its noise are seeded by the batch's number, so a resumed run ends with an unbroken run's weights.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator
from jaxtyping import Float
from torch import Tensor, nn
from torch.optim import Optimizer

from fourd_core.errors import InputError, explain_disk_errors, writing
from fourd_core.messages import naming_settings
from fourd_core.progress import Progress
from fourd_core.training.checkpoint import CHECKPOINT_FILE, Checkpoint, TrainingHistory

CHECKPOINT_EVERY = 100

Loss = Callable[[nn.Module, int], Float[Tensor, ""]]
"""Takes the model and the number of a batch."""


@dataclass(frozen=True)
class TrainingSchedule:
    """Linear warm-up, a constant rate, then linear decay to zero. Before the decay, `steps` can be raised freely."""

    steps: int
    warm_up: int = 60
    falling_share: float = 0.45
    batches: int = 1
    """In a step, shared between the processes. It is rounded up, so that each has as many."""
    seconds: float = math.inf
    """The decay, and the end, come sooner if that is what it takes to finish in this time."""

    def batches_among(self, processes: int) -> int:
        return math.ceil(self.batches / processes) * processes

    def factor(self, step: int, elapsed: float) -> float:
        left = min((self.steps - step) / self.steps, 1 - elapsed / self.seconds)
        return min((step + 1) / self.warm_up, 1.0, left / max(self.falling_share, 1e-9))


def train(
    model: nn.Module,
    optimisers: list[Optimizer],
    loss: Loss,
    schedule: TrainingSchedule,
    folder: Path,
    accelerator: Accelerator,
    progress: Progress,
    recipe: Mapping[str, object] | None = None,
) -> None:
    """Train `model` in place, from the checkpoint in `folder` if there is one.

    `recipe` holds whatever decides the result. A checkpoint that was made with another is refused.
    """
    model = model.to(accelerator.device)
    for history in train_steps(model, optimisers, loss, schedule, folder, accelerator, recipe=recipe):
        if accelerator.is_main_process:
            progress("Training", len(history.losses), schedule.steps)


def train_steps(
    model: nn.Module,
    optimisers: list[Optimizer],
    loss: Loss,
    schedule: TrainingSchedule,
    folder: Path,
    accelerator: Accelerator,
    ema_parameters: Mapping[str, Tensor] | None = None,
    recipe: Mapping[str, object] | None = None,
) -> Iterator[TrainingHistory]:
    """The same, for a model that is on its device. It yields before the first step and after each.

    `ema_parameters` are tensors that the caller updates between steps. They are checkpointed too.
    """
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    tensors: dict[str, Tensor] = {**trained, **(ema_parameters or {})}
    checkpoint = Checkpoint(folder / CHECKPOINT_FILE, tensors, optimisers, recipe or {})
    history = checkpoint.restore()
    if (done := len(history.losses)) > schedule.steps:
        raise InputError(naming_settings("{} is at step {}: raise {steps}, or start afresh.", checkpoint.path, done))
    prepared = accelerator.prepare_model(model, device_placement=False)
    processes, start_time = accelerator.num_processes, time.monotonic() - history.seconds
    batches = schedule.batches_among(processes)

    yield history
    while (factor := schedule.factor(step := len(history.losses), history.seconds)) > 0:
        for group, rate in groups:
            group["lr"] = rate * factor
        numbers = range(step * batches + accelerator.process_index, (step + 1) * batches, processes)
        with explain_disk_errors(folder):  # Batches are cached on disk as they are made.
            value = _accumulate(prepared, loss, numbers, accelerator)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        # The elapsed time is averaged too, so that all the processes stop at the same step.
        elapsed = time.monotonic() - start_time
        mean, history.seconds = accelerator.reduce(value.new_tensor([value, elapsed]), "mean").tolist()
        if not math.isfinite(mean):
            raise InputError(
                naming_settings("Training diverged at step {}.", step + 1, advice=["lower {learning_rate}"])
            )
        history.losses.append(mean)
        if accelerator.is_main_process and ((step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == schedule.steps):
            checkpoint.save(history)
            _plot(folder / "loss.png", history.losses)
        yield history


@torch.enable_grad()
def _accumulate(model: nn.Module, loss: Loss, numbers: range, accelerator: Accelerator) -> Float[Tensor, ""]:
    """The batches' mean loss, with its gradient. Processes exchange gradients once, after their last batch."""

    def backward(number: int) -> Float[Tensor, ""]:
        value = loss(model, number) / len(numbers)
        value.backward()
        return value.detach()

    with accelerator.no_sync(model):
        earlier = sum(backward(number) for number in numbers[:-1])
    return earlier + backward(numbers[-1])


def _plot(path: Path, losses: list[float]) -> None:
    from matplotlib.figure import Figure
    from scipy.ndimage import uniform_filter1d

    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "step", "ylabel": "loss", "yscale": "log"})
    axes.plot(losses, color="tab:blue", alpha=0.2)
    axes.plot(uniform_filter1d(losses, 64), color="tab:blue")
    with writing(path):
        figure.savefig(path, dpi=110)
