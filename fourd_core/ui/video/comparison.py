"""A result beside its baseline, with the flicker of both."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from fourd_core.pipelines.results import write_animation
from fourd_core.pipelines.shapes import prepare_baseline
from fourd_core.progress import Progress
from fourd_core.runs.opening import read_run
from fourd_core.runs.report import Report
from fourd_core.runs.stores import MeshStore
from fourd_core.ui.flicker import FlickerCurves, FlickerField, measure_flicker, write_flicker
from fourd_core.ui.video.results import VideoResult


@dataclass(frozen=True, eq=False)
class Comparison:
    """Its files, with baseline.glb, are in the result's folder."""

    result: VideoResult
    baseline: MeshStore
    """Holding it keeps its stage, which every window shares."""
    baseline_flicker: FlickerField | None
    flicker: FlickerCurves | None

    def added_to(self, report: Report) -> Report:
        return report.with_baseline(self.baseline_flicker.mean if self.baseline_flicker else None)


def make_comparison(result: VideoResult, output: Path, earlier: Comparison | None, progress: Progress) -> Comparison:
    """`output` is the folder that the result was made in. The `earlier` comparison's baseline may be the same."""
    baseline = prepare_baseline(result.inputs.clip.path, output, result.settings, progress)
    own_file, baseline_file = result.folder / "flip-book.glb", result.folder / "baseline.glb"
    if earlier and earlier.baseline == baseline:
        shutil.copy(earlier.result.folder / baseline_file.name, baseline_file)
        theirs = earlier.baseline_flicker
    else:
        with read_run(result.output) as run:
            write_animation(baseline_file, replace(run.meshes, raw=baseline), None, progress)
        theirs = measure_flicker(baseline_file, progress)
    own = measure_flicker(own_file, progress)
    curves = write_flicker({own_file: own, baseline_file: theirs}) if own and theirs else None
    return Comparison(result, baseline, theirs, curves)
