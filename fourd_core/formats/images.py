"""Still images, alone or many in a folder or zip."""

import io
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from jaxtyping import UInt8
from natsort import natsorted, ns
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from fourd_core.errors import InputError, reading
from fourd_core.geometry.crop import Mask

T = TypeVar("T")
Rgba = UInt8[np.ndarray, "height width 4"]
File = Path | zipfile.Path

HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
IMAGE_SUFFIXES = {".png", ".apng", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", *HEIF_SUFFIXES}
IMAGE_FAILURES = (
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    IndexError,
    struct.error,
    zipfile.BadZipFile,
    Image.DecompressionBombError,
)
MAX_PIXELS = 70_000_000
MAX_FILE_BYTES = 500 * 10**6
MAX_UNPACKED_BYTES = 20 * 10**9
FRACTION = re.compile(r"(?<=\d\.)\d+")

register_heif_opener()


def list_files(path: Path, suffixes: Collection[str], kind: str, prefer: str | None = None) -> list[File]:
    """The files of one kind in a folder or anywhere in a zip, in natural order, less what file managers leave.

    If several have the word `prefer` in their name or their sub-folder's, the rest are left out.
    """
    with reading(path, f"a folder or zip of {kind}", zipfile.BadZipFile):
        entries: list[File]
        if path.is_dir():
            entries = list(path.iterdir())
            entries += [
                file for sub in path.glob("*/") if prefer and prefer in sub.name.lower() for file in sub.iterdir()
            ]
        else:
            archive = zipfile.ZipFile(path)
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB.")
            entries = [zipfile.Path(archive, name) for name in archive.namelist() if not name.startswith("__MACOSX/")]
    entries = [entry for entry in entries if not entry.name.startswith(".")]
    files = natural_order(entry for entry in entries if Path(entry.name).suffix.lower() in suffixes and entry.is_file())
    if not files:
        others = sorted({f"{e.name}/" if e.is_dir() else f"*{Path(e.name).suffix}" for e in entries} - {"*"})
        found = f" that can be read, only {', '.join(others[:5])}" if others else ""
        raise InputError(f"{path} holds no {kind}{found}.")
    files = _preferred(files, prefer) if prefer else files
    _check_one_sequence(path, files)
    return files


def _preferred(files: list[File], word: str) -> list[File]:
    """Those in `depth/` before those in `depth_raw/`, and those named `depth_0.png` before the others beside them."""
    for pattern in (f"{word}/.*", f".*{word}.*/.*", f".*/.*{word}.*"):
        chosen = [file for file in files if re.fullmatch(pattern, "/".join(Path(str(file)).parts[-2:]), re.IGNORECASE)]
        files = chosen if len(chosen) > 1 else files
    return files


def natural_order(items: Iterable[T]) -> list[T]:
    """Sorted by name, with `2` before `10`, and `0.125` before `0.25`.

    The digits after a point are a second counter, and not a fraction, if any name has a trailing zero as `1.10` has.
    """
    items = list(items)
    counters = any(re.search(r"\d\.\d+0(?!\d)", Path(str(item)).name) for item in items)

    def padded(item: T) -> str:
        return FRACTION.sub(lambda digits: digits[0].ljust(20, "0"), str(item))

    return natsorted(items, key=str if counters else padded, alg=ns.IGNORECASE | ns.PATH)


def _check_one_sequence(path: Path, files: list[File]) -> None:
    """Refuse parallel sequences, such as `frames/0.png` with `masks/0.png`, or `0.png` with `0_mask.png`."""
    sequences: dict[object, list[tuple[object, str]]] = defaultdict(list)
    for file in files:
        name = Path(file.name if isinstance(file, Path) else file.at)
        numbers = tuple(map(int, re.findall(r"\d+", name.stem)))
        pattern = re.sub(r"\d+", "#", name.stem) if numbers else ""
        sequences[name.parent, pattern, name.suffix].append((numbers or name.stem, name.as_posix()))
    seen: dict[object, str] = {}
    for members in (members for members in sequences.values() if len(members) > 1):
        for frame, member in members:
            if frame in seen:
                raise InputError(f"{path} mixes two sequences, {seen[frame]} and {member}: keep only one in it.")
        seen.update(members)


def check_size(name: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width} × {height}, past the limit of {MAX_PIXELS // 10**6} megapixels a frame.")


def check_bytes(file: File) -> int:
    """The size of one frame's file of points or triangles, which is read whole."""
    size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
    if size > MAX_FILE_BYTES:
        raise InputError(f"{file} is past the limit of {MAX_FILE_BYTES // 10**6} MB for one frame's file.")
    return size


def read_image(file: File) -> Image.Image:
    """Upright, in the mode it was stored in."""
    with reading(file, "an image", *IMAGE_FAILURES), file.open("rb") as stream:
        image = Image.open(stream)
        check_size(file, *image.size)
        return ImageOps.exif_transpose(image)


def to_rgba(image: Image.Image) -> Rgba:
    """Deep grey is scaled to 8 bits, where Pillow would clip it."""
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        # These have no fixed white. The median chooses it, so that a few highlights above white do not.
        values = np.nan_to_num(np.asarray(image, np.float64))
        typical = np.median(values[values > 0]) if values.max() > 0 else 0
        white = next((white for white in (1, 255, 65535) if typical <= 2 * white), 2**31)
        image = Image.fromarray((values.clip(0, white) * (255 / white)).round().astype(np.uint8))
    return np.asarray(image.convert("RGBA"))


def read_mask(file: File, width: int, height: int) -> Mask:
    """A mask stored as 0/1, 0/255, palette indices or transparency, at any size."""
    image = read_image(file)
    if image.has_transparency_data and (alpha := to_rgba(image)[..., 3]).min() < 128:
        solid = alpha > 127
    elif image.mode == "P" and not _is_grey(image):  # A label map, whose colours mean nothing.
        solid = np.asarray(image) > 0
    else:
        channels = [image] if image.mode.startswith(("I", "F")) else image.convert("RGB").split()
        values = np.max([np.asarray(channel) for channel in channels], axis=0)
        solid = values > values.max() / 2
    return cv2.resize(solid.astype(np.uint8) * 255, (width, height), interpolation=cv2.INTER_LINEAR) > 127


def _is_grey(image: Image.Image) -> bool:
    """Whether a palette image is a picture in shades of grey."""
    colors = np.reshape(image.getpalette() or [], (-1, 3))[np.unique(np.asarray(image))]
    return not np.ptp(colors, axis=1).any() and (len(colors) == 1 or bool(np.ptp(colors)))


def write_mask(path: Path, mask: Mask) -> None:
    Image.fromarray(mask.astype(np.uint8) * 255).save(path, compress_level=1)


def jpeg(image: UInt8[np.ndarray, "height width 3"]) -> bytes:
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return file.getvalue()
