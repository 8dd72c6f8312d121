"""Finding the files that ship with fourd, and downloading the models that do not."""

import os
from dataclasses import dataclass
from pathlib import Path

from fourd_core.errors import InputError, cause_of
from fourd_core.progress import Progress, silent
from fourd_core.runtime.hashing import fingerprint, settings_hash


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str
    """The commit that our code and weights were made for."""
    megabytes: int
    folder_variable: str
    """The environment variable that names a local folder to use instead."""
    files: tuple[str, ...] = ("config.json", "model.safetensors")

    def __str__(self) -> str:
        return f"{self.repository} ({self.megabytes:,} MB)"

    @property
    def advice(self) -> str:
        return f"set {self.folder_variable} to a folder that holds a whole copy"


DINOV2 = HubModel("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", 88, "FOURD_DINOV2")
SAM2 = HubModel("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", 156, "FOURD_SAM2")
TRIPOSG = HubModel(
    "VAST-AI/TripoSG",
    "2c1c516d22d58db486a058d98d31bb6177344e06",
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
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def data_folder() -> Path:
    """The folder of training and benchmark data."""
    return Path(os.environ.get("FOURD_DATA", Path(__file__).parents[3] / "shared" / "data"))


def local_folder(model: HubModel) -> Path | None:
    """The folder that holds `model` already, if there is one."""
    from huggingface_hub import try_to_load_from_cache

    if chosen := os.environ.get(model.folder_variable):
        if missing := [name for name in model.files if not Path(chosen, name).is_file()]:
            raise InputError(f"{chosen}, named by {model.folder_variable}, lacks {missing[0]} of {model}.")
        return _checked(model, Path(chosen))
    paths = [try_to_load_from_cache(model.repository, name, revision=model.revision) for name in model.files]
    found = [path for path in paths if isinstance(path, str)]
    return _checked(model, _root(model, found[0])) if len(found) == len(paths) else None


def fetch(model: HubModel, progress: Progress = silent) -> Path:
    """The folder that holds `model`. The network is touched only if that is not in the cache."""
    return local_folder(model) or _download(model, progress)


def check_marker(model: HubModel, folder: Path) -> Path:
    """The file that exists once this copy of `model` has passed `fourd check`."""
    from huggingface_hub import constants

    key = settings_hash([fingerprint(folder / name) for name in model.files])
    return Path(constants.HF_ASSETS_CACHE, "fourd", f"checked-{key}")


def has_passed_check(model: HubModel) -> bool:
    try:
        return (folder := local_folder(model)) is not None and check_marker(model, folder).exists()
    except InputError:
        return False


def _checked(model: HubModel, folder: Path) -> Path:
    """Refuse a file that is cut off, which its safetensors header shows."""
    from safetensors import SafetensorError, safe_open

    for file in (folder / name for name in model.files if name.endswith(".safetensors")):
        try:
            with safe_open(file, "numpy"):
                pass
        except SafetensorError as error:
            cause = f"{file} is only part of {model}, or is damaged"
            raise InputError(f"{cause}: delete {file.resolve()} to download it again, or {model.advice}.") from error
    return folder


def _root(model: HubModel, first_file: str) -> Path:
    return Path(first_file).parents[model.files[0].count("/")]


def _download(model: HubModel, progress: Progress) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    paths: list[str] = []
    cancellations: list[Exception] = []

    class Reporter(tqdm):
        furthest = 0
        """In bytes. Xet has two bars for one file, its transfer and its reconstruction, so they must not be added."""

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            """The callback draws the bar."""

        def update(self, n: float | None = 1) -> None:
            self.n: float = self.n + (n or 0)
            Reporter.furthest = max(Reporter.furthest, int(self.n) + sum(Path(path).stat().st_size for path in paths))
            megabytes = min(Reporter.furthest // 10**6, model.megabytes)
            try:
                progress(f"Downloading {model.repository} (MB)", megabytes, model.megabytes)
            except Exception as cancellation:
                cancellations.append(cancellation)
                raise

    try:
        for name in model.files:
            paths.append(hf_hub_download(model.repository, name, revision=model.revision, tqdm_class=Reporter))
    except Exception as error:  # The Hub's HTTP and Xet clients have no error type in common.
        if cancellations:
            raise cancellations[0] from None
        advice = f"connect to the internet and try again, or {model.advice}"
        raise InputError(f"{model} could not be downloaded ({cause_of(error)}): {advice}.") from error
    return _root(model, paths[0])
