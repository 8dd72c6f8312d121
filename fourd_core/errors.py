"""The one error that is not a bug."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import Path as ZipPath

from safetensors import SafetensorError

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM, errno.EIO)


class InputError(Exception):
    """Something the user can fix. The message is one sentence that names the file or setting and the cause.

    One that names a setting comes from `naming_settings`, so that each door can word it.
    """


@contextmanager
def reading(path: Path | ZipPath, kind: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn a library's `failures` to decode a user's file into an `InputError` that names it."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if isinstance(path, Path) and path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    caught: tuple[type[Exception], ...] = (OSError, *failures)
    try:
        yield
    except caught as error:
        raise InputError(f"{path} cannot be read as {kind} ({cause_of(error)}).") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder for a file that the user asked for, and turn a failure to write there into an `InputError`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written ({cause_of(error)}).") from error


@contextmanager
def explain_disk_errors(folder: Path) -> Iterator[None]:
    """Like `writing`, for long work in `folder`. A full or read-only disk is reported; other errors are still bugs."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        # NumPy, Pillow and safetensors report a failed write with no error number.
        if type(error) is OSError or getattr(error, "errno", None) in DISK_ERRORS or "I/O error" in str(error):
            raise InputError(f"{folder} cannot be written ({cause_of(error)}).") from error
        raise


def cause_of(error: Exception) -> str:
    """A library's message, cut to fit in brackets."""
    return (getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__).rstrip(".")
