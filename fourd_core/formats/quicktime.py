"""What a MOV or MP4 file says of a track and PyAV does not pass on: its own metadata, and its clean aperture."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

TEXT_TYPE, INTEGER_TYPES = 1, (21, 22)
SAMPLE_ENTRY_BYTES = 78
"""The fixed fields of a video's sample description, which its boxes follow."""


def track_tags(path: Path, track_id: int) -> dict[str, str]:
    """Those in `trak/meta`, where an iPhone names its lens."""
    meta = _find(_track(path, track_id), b"meta")
    keys = [str(key, "utf-8", "replace") for _, key in _boxes(_find(meta, b"keys")[8:])]
    items = ((int.from_bytes(number), _find(item, b"data")) for number, item in _boxes(_find(meta, b"ilst")))
    return {
        keys[number - 1]: str(data[8:], "utf-8", "replace") if kind == TEXT_TYPE else str(int.from_bytes(data[8:]))
        for number, data in items
        if 0 < number <= len(keys) and (kind := int.from_bytes(data[:4])) in (TEXT_TYPE, *INTEGER_TYPES)
    }


def clean_aperture(path: Path, track_id: int, width: int, height: int) -> tuple[slice, slice]:
    """The rows and columns that players show. A Live Photo's video has a margin round them, for stabilisation."""
    descriptions = _find(_track(path, track_id), b"mdia", b"minf", b"stbl", b"stsd")[8:]
    entry = next((body for _, body in _boxes(descriptions)), descriptions)
    fractions = np.frombuffer(bytes(_find(entry[SAMPLE_ENTRY_BYTES:], b"clap")[:32]).ljust(32, b"\0"), ">i4")
    size, offset = (fractions[::2] / fractions[1::2].clip(1)).reshape(2, 2)
    left, top = start = np.round((np.array([width, height]) - size) / 2 + offset).astype(int)
    right, bottom = start + size.round().astype(int)
    if 0 <= left < right <= width and 0 <= top < bottom <= height:
        return slice(top, bottom), slice(left, right)
    return slice(None), slice(None)


def _track(path: Path, track_id: int) -> memoryview:
    """Empty in a file of another format."""
    movie = _find(np.memmap(path, mode="r").data, b"moov")
    for track in (body for kind, body in _boxes(movie) if kind == b"trak"):
        header = _find(track, b"tkhd")
        if int.from_bytes(header[20:24] if header[:1] == b"\1" else header[12:16]) == track_id:
            return track
    return movie[:0]


def _find(data: memoryview, *path: bytes) -> memoryview:
    """The body of the first box at `path`; empty if there is none."""
    for wanted in path:
        data = next((body for kind, body in _boxes(data) if kind == wanted), data[:0])
    return data


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's type and body. A size of 1 says that a 64-bit size follows."""
    while len(data) >= 8:
        size, kind = struct.unpack_from(">I4s", data)
        size, header = (int.from_bytes(data[8:16]), 16) if size == 1 else (size, 8)
        if size < header:
            return
        yield kind, data[header:size]
        data = data[size:]
