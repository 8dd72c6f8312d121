"""Whether a folder may be written to: it must be empty or an earlier run's."""

from contextlib import suppress
from pathlib import Path

from fourd_core.errors import InputError
from fourd_core.formats.json_files import read_json
from fourd_core.formats.output_layout import FORMAT_VERSION, MANIFEST, OWN_FILES, REPORT

IGNORED_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def check_is_ours(folder: Path, replacing: bool) -> None:
    """A run that only adds results, and is not `replacing` them all, may share the folder with a user's files."""
    if not (present := [entry for entry in folder.iterdir() if entry.name not in IGNORED_FILES]):
        return
    version, work = None, folder / "work"
    with suppress(OSError, ValueError, LookupError, TypeError):
        version = int(read_json(work / MANIFEST if work.exists() else folder / REPORT)["format_version"])
    inside = (inner for entry in present if entry != work for inner in (entry, *entry.rglob("*")))
    names = (inner.relative_to(folder).as_posix() for inner in inside if inner.name not in IGNORED_FILES)
    foreign = present[0].name if version is None else next((n for n in names if not OWN_FILES.fullmatch(n)), None)
    if version is not None and version > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer fourd: upgrade, or choose another folder.")
    if foreign and (replacing or version is None):
        raise InputError(f"{folder} holds {foreign}, which is not from an earlier run: choose another folder.")
