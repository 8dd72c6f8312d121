"""Filming animated characters, and scoring each method against their true meshes."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.backbones.registry import announce_backbone, cost_warning, load_backbone
from fourd_core.benchmarking.clips import chosen_clips, filmed
from fourd_core.benchmarking.methods import BASELINES, Method, paper_methods
from fourd_core.benchmarking.plots import plot_curves, plot_scores
from fourd_core.benchmarking.results import Benchmark, ClipScores, write_csv, write_markdown
from fourd_core.errors import InputError
from fourd_core.finetuning.inputs import expand_folders, select_animations
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.json_files import read_json, write_json
from fourd_core.metrics.sequences import Scores
from fourd_core.pipelines.batch import folder_names
from fourd_core.pipelines.generate import MEMORY_ADVICE
from fourd_core.progress import Progress, silent, with_progress
from fourd_core.runs.output import OutputFolder, open_output
from fourd_core.runtime.devices import explain_out_of_memory
from fourd_core.runtime.hashing import fingerprint
from fourd_core.settings import BenchmarkSettings
from fourd_core.skeleton.character import Animation, Character
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig

log = logging.getLogger(__name__)

SCORES_FILE = "scores.json"


def benchmark(
    inputs: str | Path | Sequence[str | Path], output: str | Path, *, progress: Progress = silent, **options: Any
) -> Benchmark:
    """Film animated GLBs, run each baseline and the model on the clips, and write the paper's table to `output`.

    `options` are the fields of `BenchmarkSettings`. A killed run resumes from the clips that it finished.
    """
    return run_benchmark(expand_folders(inputs), Path(output), BenchmarkSettings(**options), progress)


def run_benchmark(
    paths: Sequence[Path],
    output: Path,
    settings: BenchmarkSettings,
    progress: Progress = silent,
    methods: Mapping[str, Method] | None = None,
) -> Benchmark:
    """`methods` replace the paper's."""
    if not (paths := list(dict.fromkeys(paths))):
        raise InputError("Give at least one animated GLB.")
    if (output / "meshes").exists():
        raise InputError(f"{output} holds meshes, which is not from an earlier benchmark: choose another folder.")
    with explain_out_of_memory(MEMORY_ADVICE), open_output(output, replacing=False) as folder:
        reading = with_progress(paths, "Reading characters", len(paths), progress)
        count = sum(len(_read(path, settings)[1]) for path in reading) * len(settings.azimuth)
        if warning := cost_warning(settings.for_clips(), count * settings.frames * (len(BASELINES) + 1)):
            log.warning(warning)
        backbone = load_backbone(settings.for_clips(), progress)
        announce_backbone(backbone, settings.for_clips())
        scorer = _Scorer(folder, backbone, methods or paper_methods(backbone, settings.for_clips()), settings)

        scored = with_progress(scorer.all_clips(paths), "Scoring clips", count, progress)
        result = Benchmark(output, backbone.label, tuple(row for rows in scored for row in rows))
        write_markdown(folder.draft / "table.md", result)
        write_csv(folder.draft / "scores.csv", result.clips)
        plot_scores(folder.draft / "scores.png", result.clips)
        plot_curves(folder.draft / "curves.png", result.clips)
        folder.finish({}, scorer.description | {"inputs": [path.name for path in paths], "means": result.means})
    return result


def _read(path: Path, settings: BenchmarkSettings) -> tuple[Character, Sequence[Animation]]:
    character = read_character(path)
    named = select_animations(character, settings.animation, path).animations
    return character, named if settings.animation else chosen_clips(character, settings.clips)


@dataclass(frozen=True)
class _Scorer:
    folder: OutputFolder
    backbone: Backbone[Any]
    methods: Mapping[str, Method]
    settings: BenchmarkSettings

    @property
    def description(self) -> dict[str, Any]:
        """All that decides the scores, besides the characters."""
        adapters = {
            name: [adapter.weights().digest for adapter in method.adapters]
            for name, method in self.methods.items()
            if isinstance(method, SamplingConfig)
        }
        weights = {"backbone": self.backbone.digest, "adapters": adapters}
        return {"settings": vars(self.settings) | {"backbone": self.backbone.name}, "weights": weights}

    def all_clips(self, paths: Sequence[Path]) -> Iterator[list[ClipScores]]:
        """Each clip's scores, which are kept in the work folder until the run is finished."""
        for path, name in zip(paths, folder_names(paths), strict=True):
            character, animations = _read(path, self.settings)
            for (number, animation), azimuth in product(enumerate(animations), self.settings.azimuth):
                key = [fingerprint(path), number, azimuth, self.description]
                try:
                    stage = self.folder.stage("scores", key, partial(self._score, character, animation, azimuth))
                except InputError as error:
                    raise InputError(f"{path}, in '{animation.name}' from {azimuth:g}°: {error}") from error
                labels = name or path.stem, animation.name, azimuth
                yield [
                    ClipScores(*labels, method, Scores(**scores), tuple(cd), tuple(delta_cd))
                    for method, (scores, cd, delta_cd) in read_json(stage / SCORES_FILE).items()
                ]

    def _score(self, character: Character, animation: Animation, azimuth: float, stage: Path) -> None:
        rows = {}
        with filmed(character, animation, azimuth, self.backbone, self.settings.frames) as clip:
            for name, method in self.methods.items():
                found = clip.compare(clip.meshes(method) if isinstance(method, SamplingConfig) else method(clip))
                rows[name] = asdict(found.scores), found.cd.tolist(), np.abs(np.subtract(*found.changes)).tolist()
        write_json(stage / SCORES_FILE, rows)
