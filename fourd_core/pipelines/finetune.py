"""Adapting the model to a subject."""

import logging
import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs

from fourd_core.backbones.choice import load_backbone
from fourd_core.devices import advice_on_memory, choose_device, choose_dtype
from fourd_core.errors import InputError, writing
from fourd_core.formats.output import OutputFolder, claim, fingerprint, key_of
from fourd_core.formats.weights import holds
from fourd_core.pipelines.generate import choose_sampling, stacked
from fourd_core.pipelines.lessons import lessons_from
from fourd_core.pipelines.material import Material, Rigged, expanded, open_material
from fourd_core.progress import Progress, silent
from fourd_core.settings import FinetuneSettings, GenerateSettings
from fourd_core.swit.adapter import Adapter, write_adapter
from fourd_core.swit.sampling import Sampling
from fourd_core.training.loop import History
from fourd_core.training.tuner import Tuner
from fourd_core.training.tuning_recipes import tuning_recipe

log = logging.getLogger(__name__)

PATIENCE = timedelta(hours=12)
"""How long the other processes wait while the first finds masks and encodes meshes."""
OUTLINE_RESOLUTION = 48
"""A fine-tune makes TripoSG's surfaces only to compare their outlines."""
MEMORY_ADVICE = "lower --chunk (to 4), --window (to 3) or --tokens (to 1024), or use --backbone compact"


@dataclass(frozen=True)
class Finetuning:
    """What `finetune` made."""

    adapter: Path
    backbone: str
    """Its name, as people read it."""
    losses: tuple[float, ...]
    """One for each step."""
    warnings: tuple[str, ...]
    written: bool = True
    """Of several processes, only the first writes the file."""


def finetune(
    inputs: str | Path | Sequence[str | Path], output: str | Path, *, progress: Progress = silent, **options: Any
) -> Finetuning:
    """Train an adapter on clips and animated GLBs, and write it to `output`.

    `options` are the fields of `FinetuneSettings`. A killed run goes on from its work folder, which lies beside
    `output` until the run is finished.
    """
    settings, output = FinetuneSettings(**options), Path(output)
    paths = expanded([Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)])
    if output.exists() and not holds(output, "adapter"):
        raise InputError(f"{output} is there already, and is not an adapter: choose another name.")
    accelerator = Accelerator(kwargs_handlers=[InitProcessGroupKwargs(timeout=PATIENCE)])
    if accelerator.num_processes > 1:
        settings = replace(settings, device=str(accelerator.device))
    first, work = accelerator.is_main_process, output.with_name(f"{output.name}.work")
    progress = progress if first else silent

    with advice_on_memory(MEMORY_ADVICE), claim(work) if first else nullcontext(OutputFolder(work)) as folder:
        with accelerator.main_process_first():  # The others then find every stage finished.
            course = Course(open_material(paths, settings, folder, progress), settings, folder, progress)
        for warning in course.warnings if first else ():
            log.warning(warning)
        files = [fingerprint(path) for path in (*paths, *settings.meshes, *settings.masks)]
        key = key_of([files, course.backbone.digest, asdict(course.recipe), asdict(replace(settings, device="auto"))])
        for _ in course.run(folder.work / f"training-{key}", accelerator):
            progress(*course.position)
    if first:
        with writing(output):
            write_adapter(output, course.adapter())
        shutil.rmtree(work)
    return Finetuning(output, course.backbone.label, tuple(course.history.losses), course.warnings, first)


def backbone_settings(settings: FinetuneSettings) -> GenerateSettings:
    """Training is never in TripoSG's own float16, whose gradients would need scaling."""
    mixed = choose_dtype(settings.dtype, choose_device(settings.device)) == torch.bfloat16
    return replace(settings.for_clips(), dtype="bfloat16" if mixed else "float32")


class Course:
    """One fine-tune, from opened material to an adapter. It can be looked at, or left, after any step."""

    def __init__(
        self, material: Sequence[Material], settings: FinetuneSettings, folder: OutputFolder, progress: Progress
    ) -> None:
        self.settings, loading = settings, backbone_settings(settings)
        self.backbone = load_backbone(replace(loading, resolution=OUTLINE_RESOLUTION), progress)
        log.info("Backbone: %s, on %s.", self.backbone.name, self.backbone.device)

        alone = [each.path for each in material if not isinstance(each, Rigged) and each.truth is None]
        self.warnings = tuple(
            f"{path.name} has no true meshes, so the model learns from its own consensus. "
            "That improves steadiness more than shape."
            for path in alone
        )
        self.recipe = tuning_recipe(settings, self.backbone.name, has_truth=len(alone) < len(material))
        self._lessons = [
            x for each in material for x in lessons_from(each, self.backbone, self.recipe, folder, progress)
        ]

        self.untuned = choose_sampling(self.backbone, settings.for_clips())
        blocks = "half" if settings.preset == "paper" else self.untuned.window.self_blocks
        window = replace(
            self.untuned.window, self_blocks=blocks if settings.self_blocks == "auto" else settings.self_blocks
        )
        self._tuner = Tuner(self.backbone, self.untuned.adapters, window, self.recipe, loading.dtype == "bfloat16")
        self.history = History([], 0.0)

    @property
    def position(self) -> tuple[str, int, int]:
        """As a progress callback takes it."""
        if self.settings.minutes and not self.settings.steps:
            seconds = math.ceil(60 * self.settings.minutes)
            return "Training (s)", min(int(self.history.seconds), seconds), seconds
        return "Training", len(self.history.losses), self.recipe.steps

    def run(self, folder: Path, accelerator: Accelerator) -> Iterator[History]:
        """Pauses before the first step, and after each."""
        for history in self._tuner.learn(self._lessons, 60 * (self.settings.minutes or math.inf), folder, accelerator):
            self.history = history
            yield history

    def adapter(self) -> Adapter:
        return self._tuner.adapter(steps=len(self.history.losses))

    def tuned(self) -> Sampling:
        """What `generate` would sample with, given the adapter as it is now."""
        return stacked(self.untuned, self.adapter())
