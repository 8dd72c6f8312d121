"""Uploads. The app's limits are tighter than the command line's, since visitors share one machine."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from fourd_core.errors import InputError
from fourd_core.formats.gltf_reader import count_triangles
from fourd_core.formats.sequences import is_glb

MAX_UPLOAD = "500mb"
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_TRIANGLES = 2_000_000


def upload_box(label: str, **options: Any) -> gr.File:
    """It gives a `Path`, or a list of them. Gradio's own preprocessing leaves an empty file behind at every event."""
    box, several = gr.File(label=label, **options), options.get("file_count") == "multiple"
    box.preprocess = lambda given: given and ([Path(file.path) for file in given] if several else Path(given.path))
    return box


def check_upload(path: Path) -> None:
    """From the headers alone."""
    if (is_glb(path) or path.suffix.lower() == ".vrm") and (triangles := count_triangles(path)) > MAX_TRIANGLES:
        raise InputError(f"{path} has {triangles:,} triangles, past the app's limit of {MAX_TRIANGLES:,}.")
    with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than the app's limit of {MAX_UNPACKED_BYTES // 10**9} GB.")
