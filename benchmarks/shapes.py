"""Shape accuracy and steadiness on characters that were never trained on: `python -m benchmarks.shapes`."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from benchmarks.balloon import balloon
from benchmarks.experiments import VIEWS, Experiment, character_path, placed
from benchmarks.table import print_table
from fourd_core import BenchmarkSettings
from fourd_core.backbones.registry import load_backbone
from fourd_core.benchmarking.methods import BASELINES, Method, paper_methods
from fourd_core.benchmarking.pipeline import run_benchmark
from fourd_core.benchmarking.results import mean_scores
from fourd_core.formats.characters import list_characters
from fourd_core.metrics.pointnet import shipped_pointnet
from fourd_core.metrics.sequences import SCORE_NAMES
from fourd_core.runtime.hub import data_folder
from fourd_core.swit.window import AttentionWindow

ROWS = ("Balloon", *BASELINES, "Untrained window, half", "Untrained window", "Shipped model")
DOMAINS = {True: "With a relative in training", False: "With no relative in training"}
ONE_SHOT_TEACHER = "q_donkey"


@dataclass(frozen=True)
class Options(Experiment):
    steps: int | None = None
    clips: int = 2
    rows: tuple[str, ...] = ROWS
    """One step and No smoothing may be added; and One-shot and Full, which first train their adapters."""
    output: Path = Path("runs/shapes")
    """Receives what `fourd benchmark` writes."""


def method_for(row: str, options: Options) -> Method:
    shipped = options.sampling(steps=options.steps)
    if row == "Balloon":
        return lambda clip: placed(clip, balloon)
    if row in BASELINES:
        return paper_methods(load_backbone(options.settings), replace(options.settings, steps=options.steps))[row]
    if row.startswith("Untrained window"):
        return replace(shipped, adapters=(), window=AttentionWindow() if row.endswith("half") else shipped.window)
    if row == "One step":
        return replace(shipped, steps=1)
    if row == "No smoothing":
        return replace(shipped, adapters=tuple(replace(adapter, smooth=False) for adapter in shipped.adapters))
    if row == "One-shot":
        teacher = character_path(ONE_SHOT_TEACHER)
        return options.sampling(adapter=options.adapter(ONE_SHOT_TEACHER, [teacher], animation=["walk"]))
    if row == "Full":
        everyone = [entry.path for entry in list_characters(data_folder()) if entry.split == "train"]
        return options.sampling(adapter=options.adapter("full", everyone, full=True))
    return shipped


def main(options: Options) -> None:
    entries = list_characters(data_folder())
    trained_groups = {entry.group for entry in entries if entry.split == "train"}
    subjects = {entry.path.stem: entry for entry in entries if entry.split == options.split}
    paths = [entry.path for entry in subjects.values()]
    methods = {row: method_for(row, options) for row in options.rows}
    settings = BenchmarkSettings(backbone=options.backbone, clips=options.clips, steps=options.steps)
    result, views = run_benchmark(paths, options.output, settings, methods=methods), {x: y for y, x in VIEWS.items()}

    groups = defaultdict(list)
    for clip in result.clips:
        domain = DOMAINS[subjects[clip.character].group in trained_groups]
        for group in ("All", domain, views[clip.azimuth], clip.character):
            groups[group].append(clip)
    means = {group: mean_scores(clips) for group, clips in groups.items()}
    print(f"Features from {shipped_pointnet()[1]}.\n")
    for group in filter(means.__contains__, ("All", *DOMAINS.values())):
        print_table([group, *SCORE_NAMES], [[row, *scores.values()] for row, scores in means[group].items()])
    for name in ("CD", "ΔCD"):
        print_table([name, *methods], [[g, *(means[g][row][name] for row in methods)] for g in (*VIEWS, *subjects)])


if __name__ == "__main__":
    main(tyro.cli(Options))
