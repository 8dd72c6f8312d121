"""Scoring a fine-tune on its held-out frames as it goes, and keeping its best adapter."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import Accelerator

from fourd_core.finetuning.run import FinetuneRun
from fourd_core.formats.weights import read_weights
from fourd_core.progress import Progress, with_progress
from fourd_core.swit.adapter import write_adapter
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.training import loop

MAX_SCORINGS = 8
CHANCE = 0.02
"""A smaller change in the score, as a share of it, says nothing on so few frames."""


@dataclass(frozen=True)
class HeldOutScore:
    """The mean Chamfer distance with no adapter, and with the best one."""

    before: float
    after: float
    frames: int
    step: int
    """At which the best adapter was taken."""

    @property
    def change(self) -> float:
        return self.after / self.before - 1

    @property
    def improved(self) -> bool:
        return self.change < -CHANCE

    def __str__(self) -> str:
        frames = f"{self.frames} held-out frame{'s' * (self.frames != 1)}"
        after = f"{self.after:.4f} after {self.step} step{'s' * (self.step != 1)} ({self.change:+.0%})"
        return f"Chamfer distance on {frames}: {self.before:.4f} before, {after}."


def train_and_select(run: FinetuneRun, best: Path, accelerator: Accelerator, progress: Progress) -> HeldOutScore | None:
    """Train, with the checkpoint beside `best`, and write there the adapter that scores best, or else the last.

    The file records its score, so a resumed run compares with it.
    """

    def score(sampling: SamplingConfig) -> float:
        distances = (x for clip in run.held_out for x in clip.distances(run.backbone, sampling))
        return float(np.mean(list(with_progress(distances, "Scoring held-out frames", frames, progress))))

    def keep_if_best() -> None:
        adapter, now = run.adapter(), score(run.tuned_sampling())
        if now < kept().get("held_out_cd", math.inf):
            write_adapter(best, replace(adapter, recipe=adapter.recipe | {"held_out_cd": now}))

    def kept() -> dict[str, Any]:
        return read_weights(best, "adapter").metadata["recipe"] if best.exists() else {}

    frames = sum(len(clip.crops) for clip in run.held_out) if accelerator.is_main_process else 0
    checkpoints = 1 if run.settings.minutes else math.ceil(run.recipe.steps / loop.CHECKPOINT_EVERY / MAX_SCORINGS)
    for history in run.train(best.parent, accelerator):
        progress(*run.position)
        step = len(history.losses)
        if frames and 0 < step < run.recipe.steps and step % (checkpoints * loop.CHECKPOINT_EVERY) == 0:
            keep_if_best()
    if frames:
        keep_if_best()
        return HeldOutScore(score(run.base_sampling), kept()["held_out_cd"], frames, kept()["steps"])
    if accelerator.is_main_process:
        write_adapter(best, run.adapter())
    return None
