"""The app as a Hugging Face Space."""

from http import HTTPStatus
from pathlib import Path

from huggingface_hub import HfApi, SpaceHardware
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import filter_repo_objects, validate_repo_id

from fourd_core.errors import InputError, cause_of
from fourd_core.runtime.hub import shipped

FILES = ("README.md", "LICENSE", "app.py", "requirements.txt")
FOLDERS = {
    "fourd_core": ("*.py", "*.html", "*.js", "*.css"),
    "weights": ("*.safetensors", "*.md"),
    "demos": ("*.mp4", "*.npz", "*.json", "*.jpg", "*.png", "*.glb", "*.flicker"),
    "docs": ("*.md", "*.webp"),
}
PATTERNS = [*FILES, *(f"{folder}/{pattern}" for folder, patterns in FOLDERS.items() for pattern in patterns)]
"""All that is sent. A Space is public, so whatever else lies in a clone stays there."""
ZERO_GPU = SpaceHardware.ZERO_A10G
ADVICE: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: ": run `hf auth login`",
    HTTPStatus.PAYMENT_REQUIRED: f": a free account can try --hardware {ZERO_GPU.value}",
    HTTPStatus.FORBIDDEN: ": check that your token may write there",
}


def space_files(space: str) -> list[Path]:
    """What `publish` would send. The network is not touched."""
    try:
        validate_repo_id(space)
    except HFValidationError as error:
        raise InputError(f"{space} is not the name of a Space, such as your-name/fourd.") from error
    root = _clone()
    found = [*FILES, *(file.relative_to(root).as_posix() for name in FOLDERS for file in (root / name).rglob("*.*"))]
    return sorted(root / name for name in filter_repo_objects(found, allow_patterns=PATTERNS))


def publish(space: str, private: bool, hardware: str | None) -> str:
    """Create the Space if it is new, bring its files up to date, and return its URL."""
    if hardware not in (None, *SpaceHardware):
        raise InputError(f"--hardware must be one of {', '.join(kind.value for kind in SpaceHardware)}.")
    hub, root, stale = HfApi(), _clone(), [f"{folder}/*" for folder in FOLDERS]
    flavor = SpaceHardware(hardware) if hardware else None
    try:
        # A free account may create a Gradio Space only on ZeroGPU, so the hardware cannot be asked for afterwards.
        url = hub.create_repo(
            space, repo_type="space", space_sdk="gradio", space_hardware=flavor, private=private, exist_ok=True
        )
        hub.upload_folder(
            repo_id=url.repo_id, repo_type="space", folder_path=root, allow_patterns=PATTERNS, delete_patterns=stale
        )
        if flavor and hub.get_space_runtime(url.repo_id).requested_hardware != flavor:  # The Space already existed.
            hub.request_space_hardware(url.repo_id, flavor)
    except HfHubHTTPError as error:
        status, reason = error.response.status_code, " ".join((error.server_message or cause_of(error)).split())
        advice = "" if status == HTTPStatus.PAYMENT_REQUIRED and flavor == ZERO_GPU else ADVICE.get(status, "")
        raise InputError(f"The Hub refused to publish {space} ({status}: {reason.rstrip('.')}){advice}.") from error
    except Exception as error:  # A failure to connect comes as the error of whichever HTTP client the library has.
        raise InputError(f"{space} could not be published ({cause_of(error)}): check the network.") from error
    return str(url)


def _clone() -> Path:
    if missing := [name for name in FILES if not (shipped("weights").parent / name).is_file()]:
        raise InputError(f"This copy of fourd has no {missing[0]}: run `python -m fourd_core publish` in a clone.")
    return shipped("weights").parent
