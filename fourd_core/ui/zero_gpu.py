"""ZeroGPU, which lends a Space a GPU for the length of one call, in a forked process.

Only the stages that run SAM or a backbone go there. They leave their results in the output folder, where the main
process finds them finished. Anywhere else, these functions just call the pipelines.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

import gradio as gr
import torch
from numba.core.compiler_lock import global_compiler_lock

from fourd_core.backbones.registry import backbone_spec, load_backbone
from fourd_core.backbones.spec import BackboneSpec
from fourd_core.errors import InputError
from fourd_core.masks.segmentation import MODELS_LOADED
from fourd_core.pipelines.generate import generate_stages
from fourd_core.pipelines.mask_editing import prepare_frames, prepare_masks
from fourd_core.pipelines.shapes import prepare_shapes
from fourd_core.progress import Progress
from fourd_core.runs.report import Report
from fourd_core.runs.stores import MaskStore
from fourd_core.runtime.devices import on_zero_gpu
from fourd_core.runtime.features import loading_lock
from fourd_core.settings import GenerateSettings
from fourd_core.ui.quota import visitor_quota
from fourd_core.ui.session import Cancelled

Stages = Callable[[Path, Path, GenerateSettings, Progress], object]
Arguments = tuple[Path, Path, GenerateSettings]
Update = tuple[str, int, int | None]

DEVICE = "cuda"
SAM_STARTUP_SECONDS, SAM_FRAME_SECONDS = 6.0, 0.15
BACKBONE_BUDGET_SECONDS = 60
"""A visitor who is not signed in has 120 s a day. Some GPUs book 1.5 times what is asked for, and SAM takes some."""


class _NeedsSam(Exception):
    pass


class _Refused(Exception):
    """The scheduler gave no GPU, or took it back. The message is its own."""

    @property
    def advice(self) -> str:
        if "Expired" in str(self):
            return "the visit's token expired while the job waited, so make it 4D again, and keep the page open"
        too_long = any(words in str(self) for words in ("quota", "GPU limit", "duration", "aborted"))
        return "trim the clip, or change the model" if too_long else "try again later, or change the model"


def affordable_frames(backbone: BackboneSpec) -> int | None:
    """How many frames fit a visitor's daily quota; None if the backbone does not depend on that."""
    if not (on_zero_gpu() and backbone.needs_gpu):
        return None
    return int((BACKBONE_BUDGET_SECONDS - backbone.gpu_startup_seconds) / backbone.gpu_frame_seconds)


def find_masks(clip: Path, output: Path, settings: GenerateSettings, progress: Progress) -> MaskStore:
    """`prepare_masks`. No GPU is booked for masks that are cached, or that come from transparency or a backdrop."""

    def until_sam(stage: str, done: int, total: int | None) -> None:
        if stage == MODELS_LOADED and on_zero_gpu():
            raise _NeedsSam
        progress(stage, done, total)

    with suppress(_NeedsSam):
        return prepare_masks(clip, output, settings, until_sam)
    seconds = SAM_STARTUP_SECONDS + SAM_FRAME_SECONDS * len(prepare_frames(clip, output, settings, progress))
    with suppress(_Refused):
        _run_on_gpu(prepare_masks, seconds, clip, output, settings, progress)
    return prepare_masks(clip, output, settings, progress)


def make_meshes(clip: Path, output: Path, settings: GenerateSettings, progress: Progress) -> Report:
    """`generate_stages`. If the GPU is refused, a backbone that can do so runs on the CPU."""
    notes = []
    if on_zero_gpu():
        backbone, frames = backbone_spec(settings), len(find_masks(clip, output, settings, progress).present)
        settings = replace(settings, backbone=backbone.name)  # On the GPU, `auto` would choose again.
        load_backbone(settings, progress)  # Downloads and imports are not to be paid for out of the visitor's quota.
        try:
            _run_on_gpu(prepare_shapes, backbone.gpu_seconds(frames), clip, output, settings, progress)
        except _Refused as refusal:
            reason = f"ZeroGPU says: {refusal}"
            if backbone.needs_gpu:
                raise InputError(f"{backbone.label} got no GPU: {refusal.advice}. {reason}") from None
            notes.append(f"This was made on the CPU. {reason}")
    report = generate_stages(clip, output, settings, progress)
    return replace(report, warnings=(*report.warnings, *notes))


def _run_on_gpu(
    stages: Stages, seconds: float, clip: Path, output: Path, settings: GenerateSettings, progress: Progress
) -> None:
    progress("Waiting for a GPU", 0, None)
    if quota := visitor_quota.get():
        quota.renew(progress)
    with tempfile.TemporaryDirectory() as scratch:
        stop_file = Path(scratch, "stop")
        messages = _worker(round(seconds), stages, (clip, output, replace(settings, device=DEVICE)), stop_file)
        try:
            for message in messages:
                if isinstance(message, InputError):
                    raise message
                progress(*message)
        except gr.Error as error:
            raise _Refused(str(error.message).strip()) from error
        finally:
            stop_file.touch()
            with suppress(gr.Error):
                list(messages)  # The worker holds the output folder's lock until it ends.


def _worker(seconds: int, stages: Stages, arguments: Arguments, stop_file: Path) -> Iterator[Update | InputError]:
    """Yields the progress reports, and then any `InputError`. Raised, its message would be lost on the way back."""
    reports: SimpleQueue[Update | None] = SimpleQueue()

    def report(stage: str, done: int, total: int | None) -> None:
        if stop_file.exists():
            raise Cancelled
        reports.put((stage, done, total))

    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(stages, *arguments, report)
        work.add_done_callback(lambda _: reports.put(None))
        yield from iter(reports.get, None)
    try:
        with suppress(Cancelled):
            work.result()
    except InputError as error:
        yield error


if on_zero_gpu():
    import spaces

    # `spaces` makes this true while CUDA's start-up raises, and every optimiser's step then asks for a CUDA stream.
    # It puts the real function back in its workers.
    torch.cuda.is_available = lambda: False
    # A lock that another thread holds during the fork would stay locked in the worker for ever.
    for lock in (global_compiler_lock, loading_lock):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    _worker = spaces.GPU(duration=lambda seconds, *_: seconds)(_worker)
