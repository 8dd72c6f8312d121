"""The paper's one-shot experiments, and learning from a video: `python -m benchmarks.finetuning`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro

from benchmarks.experiments import VIEWS, Experiment, character_path, chosen_clips
from benchmarks.table import print_table
from fourd_core.formats.characters import list_characters
from fourd_core.formats.gltf_reader import choose_animation, read_character
from fourd_core.formats.meshes import write_ply
from fourd_core.formats.output import numbered
from fourd_core.geometry.animation import Animation
from fourd_core.hub import data_folder
from fourd_core.pipelines.trial import FILMED_FPS, save_pictures
from fourd_core.swit.sampling import Sampling
from fourd_core.synthetic.filming import Shot, film, looped

SUBJECTS = {
    "test": {"m2m_horse": "walk", "m2m_eagle": "flap", "q_cat": "walk"},
    "validation": {"q_donkey": "walk", "m2m_trex": "walk", "q_rat": "walk"},
}
"""Each with the animation that it is learnt from. The tables of one subject use the first."""
HELD_OUT = 5
WINDOWS = ((3, "half"), (5, "half"), (7, "half"), (5, "full"))
WINDOW_TRAINING = {"chunk": 7, "steps": 250}
"""Clips as long as the widest window, and a shorter run, since there are four."""
VIDEO_FRAMES, VIDEO_VIEW = 48, 65
SHOWN = ("CD", "F-score", "ΔCD", "Occupancy KL")

Part = Literal["species", "across", "clips", "windows", "meshes", "alone"]
Means = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Options(Experiment):
    parts: tuple[Part, ...] = ("species", "across", "clips", "windows", "meshes", "alone")
    subjects: tuple[str, ...] = ()
    """Only these characters."""


@dataclass(frozen=True)
class Subject:
    name: str
    options: Options

    def animations(self) -> tuple[list[Animation], list[Animation]]:
        """Those that may be learnt from, and those that it is scored on: some spread evenly through the file."""
        character = read_character(character_path(self.name))
        first = choose_animation(character, SUBJECTS[self.options.split][self.name], Path(self.name))
        others = [animation for animation in character.animations if first.name not in animation.name]
        held_out = np.unique(np.linspace(0, len(others) - 1, HELD_OUT).round().astype(int)).tolist()
        return [first, *(x for i, x in enumerate(others) if i not in held_out)], [others[i] for i in held_out]

    def tuned(self, clips: int = 1, **settings: Any) -> Sampling:
        names = [SUBJECTS[self.options.split][self.name], *(each.name for each in self.animations()[0][1:clips])]
        adapter = self.options.adapter(self.name, [character_path(self.name)], animation=names, **settings)
        return self.options.sampling(adapter=adapter, window=settings.get("window", self.options.settings.window))

    def scores(self, samplings: dict[str, Sampling]) -> Means:
        character, results = read_character(character_path(self.name)), defaultdict(list)
        for animation, azimuth in product(self.animations()[1], VIEWS.values()):
            with self.options.trial(character, animation, azimuth) as trial:
                for row, sampling in samplings.items():
                    results[row].append(trial.score(trial.meshes(sampling)).named())
        return {row: _mean(scores) for row, scores in results.items()}

    def tuned_on_video(self) -> Sampling:
        """One view of the first animation, with its true meshes."""
        poses = looped(read_character(character_path(self.name)), self.animations()[0][0], VIDEO_FRAMES, FILMED_FPS)
        pictures, meshes = zip(*film(poses, Shot(VIDEO_VIEW)), strict=True)
        video, truth = (self.options.adapters / f"{self.name}-{kind}" for kind in ("video", "meshes"))
        if not truth.exists():
            save_pictures(video, pictures)
            truth.mkdir()
            for index, mesh in enumerate(meshes):
                write_ply(numbered(truth, index, ".ply"), mesh)
        adapter = self.options.adapter(video.name, [video], meshes=truth, fps=FILMED_FPS, fov=Shot.camera.fov)
        return self.options.sampling(adapter=adapter)


def one_shot(options: Options) -> None:
    """All the tables that score a subject's other animations. Each of those is filmed once, for all its rows."""
    first, *_ = subjects = [Subject(name, options) for name in SUBJECTS[options.split]]
    for subject in (each for each in subjects if each.name in (options.subjects or [each.name])):
        rows = {"Before": options.sampling()}
        if "species" in options.parts:
            rows["Its own adapter"] = subject.tuned()
            rows["Before, sampled as an adapter is"] = _untrained(rows["Its own adapter"])
        if "across" in options.parts:
            rows |= {f"The adapter of {other.name}": other.tuned() for other in subjects if other != subject}
        if subject == first and "clips" in options.parts:
            rows |= {f"{clips} clips": subject.tuned(clips) for clips in (3, 6)}
        if subject == first and "meshes" in options.parts:
            rows["A video with its meshes"] = subject.tuned_on_video()
        for window, blocks in WINDOWS if subject == first and "windows" in options.parts else ():
            rows[f"Window {window}, {blocks}"] = subject.tuned(window=window, self_blocks=blocks, **WINDOW_TRAINING)
        if len(rows) > 1:
            print(f"Scored on {', '.join(animation.name for animation in subject.animations()[1])}.\n")
            _print(subject.name, subject.scores(rows))


def alone(options: Options) -> None:
    """Each character's first clip as a video with no truth, scored on that video and on its second clip."""
    names = [entry.path.stem for entry in list_characters(data_folder()) if entry.split == options.split]
    results, table = defaultdict(list), []
    for index, name in enumerate(names):
        if name not in (options.subjects or names):
            continue
        character, azimuth = read_character(character_path(name)), list(VIEWS.values())[index % 2]
        rows = {"before": options.sampling()}
        for clip, animation in zip(("The same clip", "Another clip"), chosen_clips(character, 2), strict=False):
            with options.trial(character, animation, azimuth) as trial:
                if "after" not in rows:
                    video = [trial.folder.path / "pictures"]
                    adapter = options.adapter(f"{name}-alone", video, fps=FILMED_FPS, fov=Shot.camera.fov)
                    rows["after"] = options.sampling(adapter=adapter)
                for row, sampling in rows.items():
                    results[f"{clip}, {row}"].append(trial.score(trial.meshes(sampling)).named())
        table.append([name, *(results[f"The same clip, {row}"][-1][x] for x in ("CD", "ΔCD") for row in rows)])
    _print("A video alone", {row: _mean(scores) for row, scores in results.items()})
    print_table(["The same clip", "CD before", "CD after", "ΔCD before", "ΔCD after"], table)


def _untrained(tuned: Sampling) -> Sampling:
    """One step and no smoothing with nothing learnt, to show how much of the gain is the training's."""
    return replace(tuned, adapters=(*tuned.adapters[:-1], replace(tuned.adapters[-1], factors={})))


def _mean(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([one[name] for one in scores])) for name in SHOWN}


def _print(title: str, means: Means) -> None:
    before = next(iter(means.values()))["CD"]
    rows = [[row, *scores.values(), f"{scores['CD'] / before:.2f}"] for row, scores in means.items()]
    print_table([title, *SHOWN, "CD ÷ the first row's"], rows)


def main(options: Options) -> None:
    one_shot(options)
    if "alone" in options.parts:
        alone(options)


if __name__ == "__main__":
    main(tyro.cli(Options))
