"""Files of arrays: NumPy's, MATLAB's and MSR-Action3D's. Sizes are checked before anything is unpacked."""

import math
import zipfile
import zlib
from lzma import LZMAError
from pathlib import Path
from tokenize import TokenError

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from fourd_core.errors import InputError, reading
from fourd_core.formats.images import File, check_bytes

ARRAY_SUFFIXES = {".npy", ".npz", ".mat", ".bin"}
MAX_UNPACKED_BYTES = 4 * 10**9
MALFORMED = (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error, LZMAError, MemoryError)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays in a file, by name. The one array of an `.npy` has the empty name."""
    match path.suffix.lower():
        case ".npy":
            with reading(path, "a NumPy array of numbers", *MALFORMED):
                return {"": np.lib.format.open_memmap(path, mode="r")}
        case ".npz":
            with reading(path, "NumPy arrays of numbers", *MALFORMED), zipfile.ZipFile(path) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
                with np.load(path, allow_pickle=False) as file:
                    return {name: np.asarray(file[name]) for name in file.files}
        case ".mat":
            with reading(path, "a MATLAB file", *MALFORMED, MatReadError, NotImplementedError, TypeError, IndexError):
                _check_size(path, sum(2 * math.prod(shape) for _, shape, _ in whosmat(str(path))))
                return {name: np.asarray(value) for name, value in loadmat(path).items() if not name.startswith("__")}
        case _:
            with reading(path, "MSR-Action3D depth", *MALFORMED):
                frames, width, height = np.fromfile(path, "<u4", 3).tolist()
                if path.stat().st_size < 12 + 4 * frames * width * height:
                    raise ValueError("it is shorter than its header says")
                return {"depth": np.memmap(path, "<u4", "r", 12, (frames, height, width)).transpose(1, 2, 0)}


def read_npy(file: File) -> np.ndarray:
    """One frame's array, which may be in a zip."""
    with reading(file, "a NumPy array of numbers", *MALFORMED), file.open("rb") as stream:
        check_bytes(file)
        return np.lib.format.read_array(stream, allow_pickle=False)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB.")
