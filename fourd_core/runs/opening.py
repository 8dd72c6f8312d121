"""Opening the folder of a finished run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fourd_core.errors import InputError, reading
from fourd_core.formats.json_files import read_json
from fourd_core.formats.migrations import migrate_manifest
from fourd_core.formats.output_layout import MANIFEST, REPORT
from fourd_core.runs.output import OutputFolder, open_output
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runs.report import read_report
from fourd_core.runs.run import STAGES, Run
from fourd_core.runs.stores import MeshStore, ScaleChangeStore


@contextmanager
def open_run(path: Path) -> Iterator[Run]:
    """The folder is locked meanwhile."""
    if not (path / REPORT).is_file():
        raise InputError(f"{path} is not the folder of a finished run: it has no {REPORT}.")
    if not (path / "work" / MANIFEST).is_file():
        raise InputError(f"{path} has lost its work folder: run `fourd generate` again.")
    with open_output(path, replacing=False) as folder:
        yield _read_run(folder)


def _read_run(folder: OutputFolder) -> Run:
    report = read_report(folder.path / REPORT)
    with reading(folder.work / MANIFEST, "a list of stages", ValueError, LookupError, TypeError):
        names = migrate_manifest(read_json(folder.work / MANIFEST), folder.work)["stages"]
        stages = {name: folder.work / Path(stage).name for name, stage in names.items()}
    read = (stage for name, stage in stages.items() if name not in ("crops", "baseline"))
    if not (stages.keys() >= {"frames", "masks", "crops", "growth", "shapes"} and all(map(Path.is_dir, read))):
        raise InputError(f"{folder.path} has lost part of its work folder: run `fourd generate` again.")
    stores: dict[str, Any] = {name: store(stages[name]) for name, store in STAGES.items() if name in stages}
    meshes = PlacedMeshes(MeshStore(stages["shapes"]), stores["frames"].times, ScaleChangeStore(stages["growth"]))
    return Run(folder=folder, report=report, meshes=meshes, **stores)
