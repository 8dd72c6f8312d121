"""Telling whether a finished stage's files are still as they were written."""

import zlib
from pathlib import Path

from fourd_core.formats.json_files import read_json, write_json

CHECKSUMS = "checksums.json"


def write_checksums(stage: Path) -> None:
    write_json(stage / CHECKSUMS, _checksums(stage))


def damaged_file(stage: Path) -> Path | None:
    """The first that is missing or has changed since `write_checksums`."""
    try:
        recorded = dict(read_json(stage / CHECKSUMS))
    except (OSError, ValueError, TypeError):
        return stage / CHECKSUMS
    found = _checksums(stage)
    return next((stage / name for name, checksum in recorded.items() if found.get(name) != checksum), None)


def _checksums(stage: Path) -> dict[str, int]:
    files = (file for file in sorted(stage.iterdir()) if file.is_file() and file.name != CHECKSUMS)
    return {file.name: zlib.crc32(file.read_bytes()) for file in files}
