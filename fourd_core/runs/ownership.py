"""Whether a folder may be written to: it must be empty or an earlier run's."""

import re
from contextlib import suppress
from pathlib import Path

from fourd_core.errors import InputError
from fourd_core.formats.json_files import read_json
from fourd_core.formats.output_layout import FORMAT_VERSION, MANIFEST, OWN_FILES, REPORT

IGNORED_FILES = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|(\..+|work)\.partial")
"""What file managers leave, and what a killed run or export does."""


def check_is_ours(folder: Path, replacing: bool) -> None:
    """A run that only adds results, and is not `replacing` them all, may share the folder with a user's files."""
    if not (present := [entry for entry in folder.iterdir() if not IGNORED_FILES.fullmatch(entry.name)]):
        return
    work = folder / "work"
    version = format_version(work / MANIFEST)
    if version is None and (not work.exists() or (work / "lock").exists()):  # Or else `work` may be the user's.
        version = format_version(folder / REPORT)
    if version is None and (work / "lock").exists() and (work / MANIFEST).exists():
        raise InputError(f"{work / MANIFEST} is damaged: delete {work}, or choose another folder.")
    inside = (inner for entry in present if entry != work for inner in (entry, *entry.rglob("*")))
    names = (inner.relative_to(folder).as_posix() for inner in inside if not IGNORED_FILES.fullmatch(inner.name))
    foreign = present[0].name if version is None else next((n for n in names if not OWN_FILES.fullmatch(n)), None)
    if foreign and (replacing or version is None):
        raise InputError(f"{folder} holds {foreign}, which is not from an earlier run: choose another folder.")


def format_version(file: Path) -> int | None:
    """That of a report or a manifest, if it can be read. A newer one than ours is refused."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (version := int(read_json(file)["format_version"])) > FORMAT_VERSION:
            raise InputError(f"{file} was written by a newer fourd: upgrade, or choose another folder.")
        return version
    return None
