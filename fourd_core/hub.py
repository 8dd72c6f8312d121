"""Finding the files that ship with fourd, and downloading the models that do not."""

import os
from dataclasses import dataclass
from pathlib import Path

from fourd_core.errors import InputError
from fourd_core.progress import Progress, silent

MODEL_FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class HubModel:
    repository: str
    megabytes: int
    folder_variable: str
    """The environment variable that names a local folder to use instead."""


DINOV2 = HubModel("facebook/dinov2-small", 88, "FOURD_DINOV2")
SAM2 = HubModel("facebook/sam2.1-hiera-tiny", 156, "FOURD_SAM2")


def shipped(name: str) -> Path:
    """The `weights` or `demos` folder: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def data_folder() -> Path:
    """Where training and benchmark data lie."""
    return Path(os.environ.get("FOURD_DATA", Path(__file__).parents[2] / "shared" / "data"))


def fetch(model: HubModel, progress: Progress = silent) -> Path:
    """The folder that holds `model`. The network is touched only for files that are not in the cache."""
    if chosen := os.environ.get(model.folder_variable):
        if missing := [name for name in MODEL_FILES if not Path(chosen, name).is_file()]:
            raise InputError(f"{chosen}, named by {model.folder_variable}, lacks {missing[0]} of {model.repository}.")
        return Path(chosen)
    paths = [_cached_or_downloaded(model, name, progress) for name in MODEL_FILES]
    return paths[-1].parent


def _cached_or_downloaded(model: HubModel, name: str, progress: Progress) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tqdm import tqdm

    if isinstance(cached := try_to_load_from_cache(model.repository, name), str):
        return Path(cached)

    class Reporter(tqdm):
        received = 0

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            """The callback draws the bar."""

        def update(self, n: float | None = 1) -> None:
            self.received += int(n or 0)
            megabytes = min(self.received // 10**6, model.megabytes)
            progress(f"Downloading {model.repository} (MB)", megabytes, model.megabytes)

    try:
        return Path(hf_hub_download(model.repository, name, tqdm_class=Reporter))
    except OSError as error:
        raise InputError(
            f"{model.repository} ({model.megabytes} MB) could not be downloaded: connect to the internet once, or set "
            f"{model.folder_variable} to a folder that holds its {' and '.join(MODEL_FILES)}."
        ) from error
