"""Adapting the model to a subject."""

import logging
import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from fourd_core.backbones.registry import backbone_spec
from fourd_core.errors import InputError
from fourd_core.finetuning.inputs import expand_folders, open_inputs
from fourd_core.finetuning.recipes import FinetuneRecipe
from fourd_core.finetuning.run import FinetuneRun, recipes_for
from fourd_core.formats.weights import has_kind
from fourd_core.progress import Progress, silent
from fourd_core.runs.output import OutputFolder, open_output
from fourd_core.runtime.devices import explain_out_of_memory
from fourd_core.runtime.hashing import fingerprint, settings_hash
from fourd_core.settings import FinetuneSettings
from fourd_core.swit.adapter import write_adapter
from fourd_core.training.accelerator import make_accelerator
from fourd_core.training.checkpoint import CHECKPOINT_FILE

log = logging.getLogger(__name__)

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
    """Train an adapter on clips and GLBs, and write it to `output`.

    `options` are the fields of `FinetuneSettings`. A killed run resumes from its work folder, which lies beside
    `output` until the run is finished.
    """
    settings, output = FinetuneSettings(**options), Path(output)
    paths = expand_folders([Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)])
    if output.exists() and not has_kind(output, "adapter"):
        raise InputError(f"{output} is there already, and is not an adapter: choose another name.")
    accelerator = make_accelerator()
    if accelerator.num_processes > 1:
        settings = replace(settings, device=str(accelerator.device))
    is_main, work = accelerator.is_main_process, output.with_name(f"{output.name}.work")
    progress = progress if is_main else silent

    def has_checkpoint(recipe: FinetuneRecipe, digest: str) -> bool:
        return (_training_folder(work, paths, settings, recipe, digest) / CHECKPOINT_FILE).exists()

    with (
        explain_out_of_memory(MEMORY_ADVICE),
        open_output(work) if is_main else nullcontext(OutputFolder(work)) as folder,
    ):
        with accelerator.main_process_first():  # The others then find every stage finished.
            opened = open_inputs(paths, settings, folder, progress)
            resumed = _with_resumed_weights(settings, recipes_for(opened, settings), has_checkpoint, output)
            run = FinetuneRun(opened, resumed, folder, progress, has_checkpoint)
        for warning in run.warnings if is_main else ():
            log.warning(warning)
        for _ in run.train(_training_folder(work, paths, settings, run.recipe, run.backbone.digest), accelerator):
            progress(*run.position)
    if is_main:
        write_adapter(output, run.adapter())
        shutil.rmtree(work, ignore_errors=True)
    return Finetuning(output, run.backbone.label, tuple(run.history.losses), run.warnings, is_main)


def _training_folder(
    work: Path, paths: Sequence[Path], settings: FinetuneSettings, recipe: FinetuneRecipe, digest: str
) -> Path:
    """Named by a hash of all that decides the result, so that a run resumes only its own checkpoint."""
    files = [fingerprint(path) for path in (*paths, *settings.meshes, *settings.masks)]
    key = settings_hash([files, digest, recipe.stored(), asdict(replace(settings, device="auto"))])
    return OutputFolder(work).work / f"training-{key}"


def _with_resumed_weights(
    settings: FinetuneSettings,
    recipes: Sequence[FinetuneRecipe],
    has_checkpoint: Callable[[FinetuneRecipe, str], bool],
    output: Path,
) -> FinetuneSettings:
    """A run that began on an earlier release's default weights resumes on those."""
    spec = backbone_spec(settings.for_clips())
    for digest, weights in spec.earlier_weights.items() if settings.backbone in ("auto", spec.name) else ():
        if any(has_checkpoint(recipe, digest) for recipe in recipes):
            log.warning("%s resumes on the earlier weights that it began on. Train it again for today's.", output)
            return replace(settings, backbone=str(weights))
    return settings
