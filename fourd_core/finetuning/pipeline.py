"""Adapting the model to a subject."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fourd_core.backbones.registry import load_backbone
from fourd_core.errors import InputError, writing
from fourd_core.finetuning.inputs import expand_folders, open_inputs
from fourd_core.finetuning.recipes import FinetuneRecipe
from fourd_core.finetuning.run import FinetuneRun, backbone_settings
from fourd_core.finetuning.selection import CHANCE, HeldOutScore, train_and_select
from fourd_core.formats.migrations import find_finetune, released_network
from fourd_core.formats.weights import has_kind
from fourd_core.messages import naming_settings
from fourd_core.progress import Progress, silent
from fourd_core.runs.output import OutputFolder, open_output
from fourd_core.runtime.devices import explain_out_of_memory
from fourd_core.runtime.hashing import fingerprint, settings_hash
from fourd_core.settings import FinetuneSettings
from fourd_core.training.accelerator import make_accelerator
from fourd_core.training.checkpoint import CHECKPOINT_FILE, recorded_recipe

log = logging.getLogger(__name__)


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
    score: HeldOutScore | None = None
    """None where no frame with a truth was held out."""


def finetune(
    inputs: str | Path | Sequence[str | Path], output: str | Path, *, progress: Progress = silent, **options: Any
) -> Finetuning:
    """Train an adapter on clips and GLBs, and write it to `output`.

    `options` are the fields of `FinetuneSettings`. An adapter that scores worse than none is refused.
    A killed run resumes from its work folder, which lies beside `output` until the run is finished.
    """
    settings, output = FinetuneSettings(**options), Path(output)
    paths = expand_folders(inputs)
    if output.exists() and not has_kind(output, "adapter"):
        raise InputError(f"{output} is there already, and is not an adapter: choose another name.")
    accelerator = make_accelerator()
    if accelerator.num_processes > 1:
        settings = replace(settings, device=str(accelerator.device))
    is_main, work = accelerator.is_main_process, output.with_name(f"{output.name}.work")
    progress = progress if is_main else silent

    with (
        explain_out_of_memory("lower {chunk} to 4"),
        open_output(work) if is_main else nullcontext(OutputFolder(work)) as folder,
    ):
        with accelerator.main_process_first():  # The others then find every stage finished.
            opened = open_inputs(paths, settings, folder, progress)
            training, begun = _find_checkpoint(folder.work, paths, settings, progress)
            if weights := released_network(begun.get("backbone")):
                log.warning(
                    "%s resumes on %s, where it began. Train it again for the default weights.", output, weights
                )
                settings = replace(settings, backbone=str(weights))
            run = FinetuneRun(opened, settings, folder, progress, FinetuneRecipe.recorded(begun) if begun else None)
        for warning in run.warnings if is_main else ():
            log.warning(warning)
        score = train_and_select(run, best := training / "best.safetensors", accelerator, progress)
    doubts = _judge(score, output, best) if score else ()
    if is_main:
        with writing(output):
            best.replace(output)
        shutil.rmtree(work, ignore_errors=True)
    return Finetuning(output, run.backbone.label, tuple(run.history.losses), run.warnings + doubts, is_main, score)


def _judge(score: HeldOutScore, output: Path, best: Path) -> tuple[str, ...]:
    """Refuses an adapter that is worse than none, and gives the warning for one that is no better."""
    advice = ["lower {learning_rate}", "raise {steps}"]
    if score.change > CHANCE:
        refusal = "{} The adapter is worse than none, so it stays in {} and {} was not written."
        raise InputError(naming_settings(refusal, score, best.parent, output, advice=advice))
    if score.improved:
        return ()
    log.warning(warning := naming_settings("{} is no better than no adapter.", output, advice=advice))
    return (warning,)


def _find_checkpoint(
    work: Path, paths: Sequence[Path], settings: FinetuneSettings, progress: Progress
) -> tuple[Path, dict[str, Any]]:
    """The folder of this command's checkpoint, and the recipe and weights that it began with, if it has begun.

    The folder is named by the inputs and the options given, so a run resumes even after the defaults have changed.
    """
    files, defaults = [*paths, *settings.meshes, *settings.masks], vars(FinetuneSettings(device=settings.device))
    given = {name: value for name, value in vars(settings).items() if value != defaults[name]}
    folder = work / f"training-{settings_hash([list(map(fingerprint, files)), given])}"
    if not (begun := recorded_recipe(folder)) and any(work.glob(f"training-*/{CHECKPOINT_FILE}")):
        digest = load_backbone(backbone_settings(settings), progress).digest
        return find_finetune(work, files, vars(settings), digest) or (folder, {})
    return folder, begun
