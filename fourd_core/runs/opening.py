"""Opening the folder of a finished run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fourd_core.errors import InputError, reading
from fourd_core.formats.json_files import read_json
from fourd_core.formats.migrations import migrate_manifest
from fourd_core.formats.output_layout import MANIFEST, REPORT
from fourd_core.runs.checksums import CHECKSUMS, damaged_file
from fourd_core.runs.output import OutputFolder, open_output
from fourd_core.runs.ownership import format_version
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runs.report import read_report
from fourd_core.runs.run import STAGES, Run
from fourd_core.runs.stores import MeshStore, ScaleChangeStore


@contextmanager
def open_run(path: Path) -> Iterator[Run]:
    """To add to. The folder is locked meanwhile."""
    _check_is_finished(path)
    with open_output(path, replacing=False) as folder:
        yield _read(folder)


@contextmanager
def read_run(path: Path) -> Iterator[Run]:
    """Only to read, so the folder may be read-only. One that is not is locked meanwhile."""
    _check_is_finished(path)
    with ExitStack() as locked:
        with suppress(OSError):
            locked.enter_context(OutputFolder(path).lock())
        yield _read(OutputFolder(path))


def _check_is_finished(path: Path) -> None:
    if not (path / REPORT).is_file():
        raise InputError(f"{path} is not the folder of a finished run: it has no {REPORT}.")
    format_version(path / REPORT)
    if not (path / "work" / MANIFEST).is_file():
        raise InputError(f"{path} has lost its work folder: run `fourd generate` again.")


def _read(folder: OutputFolder) -> Run:
    report = read_report(folder.path / REPORT)
    with reading(folder.work / MANIFEST, "a list of stages", ValueError, LookupError, TypeError, AttributeError):
        names = migrate_manifest(read_json(folder.work / MANIFEST), folder.work)["stages"]
        stages = {name: folder.work / Path(stage).name for name, stage in names.items()}
    read = {stage for name, stage in stages.items() if name not in ("crops", "baseline")}
    if not (stages.keys() >= {"frames", "masks", "crops", "growth", "shapes"} and all(map(Path.is_dir, read))):
        raise InputError(f"{folder.path} has lost part of its work folder: run `fourd generate` again.")
    for stage in read:
        if (stage / CHECKSUMS).exists() and (damaged := damaged_file(stage)):
            raise InputError(f"{damaged} is damaged: run `fourd generate` again.")
    stores: dict[str, Any] = {name: store(stages[name]) for name, store in STAGES.items() if name in stages}
    meshes = PlacedMeshes(MeshStore(stages["shapes"]), stores["frames"].times, ScaleChangeStore(stages["growth"]))
    return Run(folder=folder, report=report, meshes=meshes, **stores)
