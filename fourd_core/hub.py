"""Finding the files that ship with fourd, and downloading the models that do not."""

import os
from dataclasses import dataclass
from pathlib import Path

from fourd_core.errors import InputError
from fourd_core.progress import Progress, silent


@dataclass(frozen=True)
class HubModel:
    repository: str
    megabytes: int
    folder_variable: str
    """The environment variable that names a local folder to use instead."""
    files: tuple[str, ...] = ("config.json", "model.safetensors")

    def __str__(self) -> str:
        return f"{self.repository} ({self.megabytes:,} MB)"

    @property
    def advice(self) -> str:
        return f"set {self.folder_variable} to a folder that holds a whole copy"


DINOV2 = HubModel("facebook/dinov2-small", 88, "FOURD_DINOV2")
SAM2 = HubModel("facebook/sam2.1-hiera-tiny", 156, "FOURD_SAM2")
TRIPOSG = HubModel(
    "VAST-AI/TripoSG",
    7947,
    "FOURD_TRIPOSG",
    (
        "scheduler/scheduler_config.json",
        "feature_extractor_dinov2/preprocessor_config.json",
        "transformer/config.json",
        "transformer/diffusion_pytorch_model.safetensors",
        "vae/config.json",
        "vae/diffusion_pytorch_model.safetensors",
        "image_encoder_dinov2/config.json",
        "image_encoder_dinov2/model.safetensors",
    ),
)


def shipped(name: str) -> Path:
    """The `weights` or `demos` folder: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def data_folder() -> Path:
    """Where training and benchmark data lie."""
    return Path(os.environ.get("FOURD_DATA", Path(__file__).parents[2] / "shared" / "data"))


def local_folder(model: HubModel) -> Path | None:
    """The folder that holds `model` already, if there is one."""
    from huggingface_hub import try_to_load_from_cache

    if chosen := os.environ.get(model.folder_variable):
        if missing := [name for name in model.files if not Path(chosen, name).is_file()]:
            raise InputError(f"{chosen}, named by {model.folder_variable}, lacks {missing[0]} of {model}.")
        return _whole(model, Path(chosen))
    paths = [try_to_load_from_cache(model.repository, name) for name in model.files]
    found = [path for path in paths if isinstance(path, str)]
    return _whole(model, _root(model, found[0])) if len(found) == len(paths) else None


def fetch(model: HubModel, progress: Progress = silent) -> Path:
    """The folder that holds `model`. The network is touched only if that is not in the cache."""
    return local_folder(model) or _download(model, progress)


def _whole(model: HubModel, folder: Path) -> Path:
    """A safetensors file's header says how long it should be."""
    from safetensors import SafetensorError, safe_open

    for file in (folder / name for name in model.files if name.endswith(".safetensors")):
        try:
            safe_open(file, "numpy")
        except SafetensorError as error:
            cause = f"{file} is only part of {model}, or is damaged"
            raise InputError(f"{cause}: delete {file.resolve()} to download it again, or {model.advice}.") from error
    return folder


def _root(model: HubModel, first_file: str) -> Path:
    return Path(first_file).parents[model.files[0].count("/")]


def _download(model: HubModel, progress: Progress) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Reporter(tqdm):
        received = 0

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            """The callback draws the bar."""

        def update(self, n: float | None = 1) -> None:
            Reporter.received += int(n or 0)
            megabytes = min(Reporter.received // 10**6, model.megabytes)
            progress(f"Downloading {model.repository} (MB)", megabytes, model.megabytes)

    try:
        paths = [hf_hub_download(model.repository, name, tqdm_class=Reporter) for name in model.files]
    except OSError as error:
        raise InputError(
            f"{model} could not be downloaded: connect to the internet once, or {model.advice}."
        ) from error
    return _root(model, paths[0])
