"""Still images, alone or many in a folder or zip."""

import io
import zipfile
from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8
from natsort import natsorted, ns
from PIL import Image, ImageOps

from fourd_core.errors import InputError, reading
from fourd_core.geometry.crop import Mask

Rgba = UInt8[np.ndarray, "height width 4"]
File = Path | zipfile.Path

IMAGE_SUFFIXES = {".png", ".apng", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif"}
IMAGE_FAILURES = (ValueError, SyntaxError, EOFError, RuntimeError, zipfile.BadZipFile, Image.DecompressionBombError)
MAX_PIXELS = 70_000_000
MAX_FILE_BYTES = 500 * 10**6
MAX_UNPACKED_BYTES = 20 * 10**9


def list_files(path: Path, suffixes: Collection[str], kind: str) -> list[File]:
    """The files of one kind in a folder or anywhere in a zip, in natural order, less what file managers leave."""
    with reading(path, f"a folder or zip of {kind}", zipfile.BadZipFile):
        files: list[File]
        if path.is_dir():
            files = [file for file in path.iterdir() if file.is_file()]
        else:
            archive = zipfile.ZipFile(path)
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB.")
            files = [zipfile.Path(archive, name) for name in archive.namelist() if not name.startswith("__MACOSX/")]
    files = [file for file in files if Path(file.name).suffix.lower() in suffixes and not file.name.startswith(".")]
    if not files:
        raise InputError(f"{path} holds no {kind}.")
    return natsorted(files, key=str, alg=ns.IGNORECASE | ns.PATH)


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
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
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
