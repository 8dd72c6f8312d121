"""Getting a machine ready, and saying what it can run."""

import platform
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import psutil
import torch

from fourd_core.backbones.registry import BACKBONES, cost_warning, obstacle
from fourd_core.errors import InputError
from fourd_core.formats.usd import has_usd
from fourd_core.masks.u2net import load_u2net
from fourd_core.progress import Progress
from fourd_core.runtime.devices import choose_device, choose_dtype
from fourd_core.runtime.hub import DINOV2, SAM2, TRIPOSG, HubModel, fetch, local_folder
from fourd_core.settings import GenerateSettings

MIN_MEMORY = 4e9


def download(triposg: bool, rembg: bool, progress: Progress) -> Iterator[str]:
    """Fetch the models that the defaults use, and any others asked for. Yields where each is."""
    for model in (DINOV2, SAM2, *[TRIPOSG] * triposg):
        yield f"{model.repository} is in {fetch(model, progress)}"
    if rembg:
        load_u2net()
        yield "rembg's u2net is ready."


def describe_machine() -> str:
    device = choose_device("auto")
    gpu = torch.cuda.get_device_properties(device) if device.type == "cuda" else None
    facts = (
        f"Python {platform.python_version()}",
        f"torch {torch.__version__}",
        f"{psutil.cpu_count()} cores",
        f"{psutil.virtual_memory().total / 1e9:.0f} GB of memory",
        f"{shutil.disk_usage(Path.cwd()).free / 1e9:.0f} GB of free disk",
        f"{gpu.name} with {gpu.total_memory / 1e9:.0f} GB" if gpu else "no CUDA GPU",
        str(choose_dtype("auto", device)).removeprefix("torch."),
    )
    return ", ".join(facts)


def diagnostics() -> Iterator[str]:
    """Nothing is downloaded or loaded."""
    enough = psutil.virtual_memory().total >= MIN_MEMORY
    yield _line("Memory", enough, f"{MIN_MEMORY / 1e9:.0f} GB is enough for the compact backbone.")
    yield _model_diagnostic("Video to 4D, paths and fine-tuning", DINOV2)
    yield _model_diagnostic("Finding a subject in scenery", SAM2)
    yield _line("Recognising actions", True, "Its models come with fourd.")
    for spec in BACKBONES.values():
        if spec.needs_gpu:
            why = obstacle(spec, GenerateSettings())
            wait = cost_warning(GenerateSettings(backbone=spec.name), frames=48) or ""
            yield _line(spec.label, not why, f"It {why or 'is the default'}. {wait}")
    yield _line("USD export", has_usd(), "" if has_usd() else "Run `pip install usd-core`.")
    if torch.cuda.is_available():
        found = bool(find_spec("nvdiffrast"))
        yield _line("Silhouettes by nvdiffrast", found, "" if found else "The CPU draws them.")


def _model_diagnostic(what: str, model: HubModel) -> str:
    try:
        folder = local_folder(model)
    except InputError as error:
        return _line(what, False, str(error))
    missing = f"{model} is downloaded at first use, or by `fourd download`."
    return _line(what, bool(folder), f"{model.repository} is here." if folder else missing)


def _line(what: str, ready: bool, why: str) -> str:
    return f"{'yes' if ready else 'no':<5}{what:<36}{why}".rstrip()
