"""The output folder: whether it may be written to, and its `work/` of finished stages.

A stage's folder is named by a hash of its settings, its code's version and the stages that it reads, and gets that name
only once it is complete. So a later run reuses exactly what is still valid. Results are written to a draft folder and
moved into place together, so a failed or cancelled run leaves the earlier one as it was.
"""

import filecmp
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fourd_core.errors import InputError, cause_of, explain_disk_errors, reading
from fourd_core.formats.json_files import read_json, write_json
from fourd_core.formats.output_layout import FORMAT_VERSION, MANIFEST, OWN_FILES, REPORT, RESULTS
from fourd_core.runtime.hashing import settings_hash

IGNORED_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    replacing: bool = True
    """Whether the run replaces all the results. One that only adds some may share the folder with a user's files."""

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def draft(self) -> Path:
        """Where a run writes its results, for `finish` to move into place."""
        return self.work / "results.partial"

    def stage(self, name: str, settings: object, make: Callable[[Path], object], version: int = 1) -> Path:
        """The stage's folder, filled by `make` unless it was finished before with these settings.

        Raise `version` whenever a change to `make` may alter its result. A folder from an earlier version is then made
        again once. If its files come out the same it is kept, so that the stages that depend on it stay valid.
        """
        keys = (settings, *([settings, number] for number in range(2, version + 1)))
        *earlier, folder = (self.work / f"{name}-{settings_hash(key)}" for key in keys)
        alias = folder.with_suffix(".alias")
        if alias.exists() and (unchanged := [old for old in earlier if old.is_dir() and old.name == alias.read_text()]):
            return unchanged[0]
        if not folder.is_dir():
            with _scratch_folder(folder.with_suffix(".partial")) as partial:
                make(partial)
                for old in earlier:
                    if old.is_dir() and _same_files(old, partial):
                        alias.write_text(old.name)
                        return old
                partial.rename(folder)
        return folder

    def unfinished(self, name: str) -> Path | None:
        """The folder that a stage is being written to just now, if it is."""
        return next(self.work.glob(f"{name}-*.partial"), None)

    def finish(self, stages: dict[str, Path], report: dict[str, Any]) -> None:
        """Move the draft into place, record the stages that it came from, and delete the other stages."""
        results = list(self.draft.iterdir())
        # Everything that needs disk space is done before anything is removed.
        write_json(self.draft / MANIFEST, _manifest(stages))
        write_json(self.draft / REPORT, {"format_version": FORMAT_VERSION} | report)
        for earlier in (self.path / name for name in RESULTS if self.replacing):
            if earlier.is_dir():
                shutil.rmtree(earlier)
            earlier.unlink(missing_ok=True)
        for result in results:
            result.replace(self.path / result.name)
        (self.draft / MANIFEST).replace(self.work / MANIFEST)
        (self.draft / REPORT).replace(self.path / REPORT)
        for folder in self.work.iterdir():
            if folder.is_dir() and folder not in stages.values():
                shutil.rmtree(folder, ignore_errors=True)

    def _has_costly_stages(self) -> bool:
        """Any but the decoded frames."""
        return any(folder.is_dir() and not folder.name.startswith("frames-") for folder in self.work.glob("*"))

    def _check_is_ours(self) -> None:
        present = [entry for entry in self.path.iterdir() if entry.name not in IGNORED_FILES]
        if not present:
            return
        version = None
        with suppress(OSError, ValueError, LookupError, TypeError):
            marker = self.work / MANIFEST if self.work.exists() else self.path / REPORT
            version = int(read_json(marker)["format_version"])
        inside = (inner for entry in present if entry != self.work for inner in (entry, *entry.rglob("*")))
        names = (inner.relative_to(self.path).as_posix() for inner in inside if inner.name not in IGNORED_FILES)
        foreign = present[0].name if version is None else next((n for n in names if not OWN_FILES.fullmatch(n)), None)
        if version is not None and version > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer fourd: upgrade, or choose another folder.")
        if foreign and (self.replacing or version is None):
            raise InputError(f"{self.path} holds {foreign}, which is not from an earlier run: choose another folder.")


@contextmanager
def open_output(path: Path, replacing: bool = True) -> Iterator[OutputFolder]:
    """Lock `path` for one run. If the input is refused before any costly work, a new folder is removed again."""
    folder, new = OutputFolder(path, replacing), not os.path.lexists(path)
    lock = _acquire(folder)
    try:
        with explain_disk_errors(path), lock, _scratch_folder(folder.draft):
            yield folder
    except InputError:
        if new and not folder._has_costly_stages():
            shutil.rmtree(path, ignore_errors=True)
        raise


def _acquire(folder: OutputFolder) -> AbstractContextManager[object]:
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        folder._check_is_ours()
        if not folder.work.exists():
            with _scratch_folder(folder.work.with_suffix(".partial")) as work:
                write_json(work / MANIFEST, _manifest({}))
                work.rename(folder.work)
        return FileLock(folder.work / "lock", timeout=0).acquire()
    except Timeout as error:
        raise InputError(f"{folder.path} is in use by another run.") from error
    except OSError as error:
        raise InputError(f"{folder.path} cannot be used as the output folder ({cause_of(error)}).") from error


def _same_files(a: Path, b: Path) -> bool:
    names = {file.name for folder in (a, b) for file in folder.iterdir()}
    return len(filecmp.cmpfiles(a, b, names, shallow=False)[0]) == len(names)


def _manifest(stages: dict[str, Path]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "stages": {name: folder.name for name, folder in stages.items()}}


@contextmanager
def _scratch_folder(path: Path) -> Iterator[Path]:
    """An empty folder that is gone afterwards. Its name is fixed, so the next run clears what a killed one left."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def reopen_output(path: Path, *needed: str) -> Iterator[tuple[OutputFolder, dict[str, Path], dict[str, Any]]]:
    """Lock a finished run's folder, and give its stages and its report. The `needed` stages must be there."""
    if not (path / REPORT).is_file():
        raise InputError(f"{path} is not the folder of a finished run: it has no {REPORT}.")
    if not (path / "work" / MANIFEST).is_file():
        raise InputError(f"{path} has lost its work folder: run `fourd generate` again.")
    with open_output(path, replacing=False) as folder:
        with reading(path / REPORT, "a report", ValueError, LookupError, TypeError):
            report, names = read_json(path / REPORT), read_json(folder.work / MANIFEST)["stages"]
            report |= {"settings": dict(report["settings"]), "warnings": list(report["warnings"])}
        stages = {name: folder.work / Path(stage).name for name, stage in names.items()}
        kept = (stages[name] for name in (*needed, "rig", "path") if name in stages)
        if not (stages.keys() >= set(needed) and all(stage.is_dir() for stage in kept)):
            raise InputError(f"{path} has lost part of its work folder: run `fourd generate` again.")
        yield folder, stages, report


def update_report(report: dict[str, Any], part: str, summary: dict[str, Any]) -> dict[str, Any]:
    """With new `summary` for one part, whose warnings replace those that it gave before."""
    earlier = (report.get(part) or {}).get("warnings", [])
    warnings = [text for text in report["warnings"] if text not in earlier]
    return report | {part: summary, "warnings": [*warnings, *summary["warnings"]]}
