"""The output folder: its lock, and its `work/` of finished stages.

A stage's folder is named by a hash of its settings, its code's version and the stages that it reads, and gets that name
only once it is complete. So a later run reuses exactly what is still valid. Results are written to a draft folder and
moved into place together, so a failed or cancelled run leaves the earlier one as it was.
"""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fourd_core.errors import InputError, cause_of, explain_disk_errors
from fourd_core.formats.atomic import scratch_folder
from fourd_core.formats.json_files import write_json
from fourd_core.formats.output_layout import FORMAT_VERSION, MANIFEST, REPORT, RESULTS
from fourd_core.formats.stage_store import folders_in_use
from fourd_core.runs.checksums import damaged_file, write_checksums
from fourd_core.runs.ownership import check_is_ours
from fourd_core.runtime.hashing import settings_hash

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    replacing: bool = True
    """Whether the run replaces all the results, or only adds some."""

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def draft(self) -> Path:
        """Where a run writes its results, for `finish` to move into place."""
        return self.work / "results.partial"

    def stage(self, name: str, settings: object, make: Callable[[Path], object], version: int = 1) -> Path:
        """The stage's folder, filled by `make` unless it was finished before with these settings and is whole.

        Raise `version` whenever a change to `make` may alter its result.
        """
        folder = self.work / f"{name}-{settings_hash([settings, version])}"
        if folder.is_dir() and (damaged := damaged_file(folder)):
            log.warning("%s is damaged, so that stage is made again.", damaged)
            shutil.rmtree(folder)
        if not folder.is_dir():
            with scratch_folder(folder.with_suffix(".partial")) as partial:
                make(partial)
                write_checksums(partial)
                partial.rename(folder)
        return folder

    def unfinished(self, name: str) -> Path | None:
        """The folder that a stage is being written to just now, if it is."""
        return next(self.work.glob(f"{name}-*.partial"), None)

    def write_report(self, report: dict[str, Any]) -> None:
        """To the draft."""
        write_json(self.draft / REPORT, {"format_version": FORMAT_VERSION} | report)

    def finish(self, stages: dict[str, Path], report: dict[str, Any]) -> None:
        """Move the draft into place, record the stages that it came from, and delete those that nothing uses."""
        results = list(self.draft.iterdir())
        # Everything that needs disk space is done before anything is removed.
        write_json(self.draft / MANIFEST, _manifest(stages))
        self.write_report(report)
        for earlier in (self.path / name for name in RESULTS if self.replacing):
            if earlier.is_dir():
                shutil.rmtree(earlier)
            earlier.unlink(missing_ok=True)
        for result in results:
            result.replace(self.path / result.name)
        (self.draft / MANIFEST).replace(self.work / MANIFEST)
        (self.draft / REPORT).replace(self.path / REPORT)
        kept = folders_in_use() | {stage.resolve() for stage in stages.values()}
        for folder in self.work.iterdir():
            if folder.is_dir() and folder.resolve() not in kept:
                shutil.rmtree(folder, ignore_errors=True)

    def lock(self) -> AbstractContextManager[object]:
        try:
            return FileLock(self.work / "lock", timeout=0).acquire()
        except Timeout as error:
            raise InputError(f"{self.path} is in use by another run.") from error


@contextmanager
def open_output(path: Path, replacing: bool = True) -> Iterator[OutputFolder]:
    """Lock `path` for one run. If the input is refused with only its frames decoded, a new folder is removed."""
    folder, new = OutputFolder(path, replacing), not os.path.lexists(path)
    lock = _acquire(folder)
    try:
        with explain_disk_errors(path), lock, scratch_folder(folder.draft):
            yield folder
    except InputError:
        if new and all(stage.name.startswith("frames-") for stage in folder.work.glob("*") if stage.is_dir()):
            shutil.rmtree(path, ignore_errors=True)
        raise


def _acquire(folder: OutputFolder) -> AbstractContextManager[object]:
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        check_is_ours(folder.path, folder.replacing)
        if not folder.work.exists():
            with scratch_folder(folder.work.with_suffix(".partial")) as work:
                write_json(work / MANIFEST, _manifest({}))
                work.rename(folder.work)
        return folder.lock()
    except OSError as error:
        raise InputError(f"{folder.path} cannot be used as the output folder ({cause_of(error)}).") from error


def _manifest(stages: dict[str, Path]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "stages": {name: folder.name for name, folder in stages.items()}}
