"""Actions in real colour video: `python -m benchmarks.action_video real|teaching|speed`."""

import csv
import logging
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import tyro

from benchmarks.table import print_table
from fourd_core.actions.data.recordings import Recording, read_colour_video
from fourd_core.actions.few_shot import train_few_shot
from fourd_core.actions.model.recogniser import Recogniser
from fourd_core.actions.predictions import describe
from fourd_core.actions.recognize import RecordingPrediction, load_recogniser, predict_actions
from fourd_core.errors import InputError
from fourd_core.progress import silent
from fourd_core.runtime.hub import data_folder
from fourd_core.settings import RecognizeSettings

FOLDER = Path("runs/action-video")
UPLOADS = ("squat", "push_up", "jumping_jacks_5fps", "walk", "dance", "webcam_signing")

log = logging.getLogger(__name__)


def read_video(path: Path, folder: Path) -> Recording | None:
    """`folder` keeps its masks and joints. A clip that is refused has no recording."""
    try:
        return read_colour_video(path, work=folder / path.stem)
    except InputError as error:
        log.warning(error)
        return None


def predict(recogniser: Recogniser, recording: Recording | None) -> RecordingPrediction | None:
    return predict_actions(recogniser, recording, RecognizeSettings(), silent) if recording else None


def outcome(prediction: RecordingPrediction | None, action: str) -> list[bool]:
    """Whether it is right, sure and right, and sure and wrong."""
    right = prediction is not None and prediction.verdict.label == action
    sure = prediction is not None and not prediction.verdict.unsure
    return [right, sure and right, sure and not right]


def print_outcomes(title: str, groups: dict[str, list[list[bool]]]) -> None:
    rows = [[name, len(each), *100 * np.mean(each, axis=0)] for name, each in groups.items()]
    print_table([title, "Clips", "Right (%)", "Sure and right (%)", "Sure and wrong (%)"], rows, 0)


def _labelled() -> list[dict[str, str]]:
    with (data_folder() / "action_videos" / "index.csv").open(encoding="utf-8-sig") as index:
        return list(csv.DictReader(index))


def real(folder: Path = FOLDER, model: str = "everyday") -> None:
    """The labelled clips, and the uploads that show an action."""
    recogniser, groups = load_recogniser(RecognizeSettings(model=model)), dict[str, list[list[bool]]]()
    for row in _labelled():
        prediction = predict(recogniser, read_video(data_folder() / "action_videos" / row["file"], folder))
        print(
            row["file"],
            describe(prediction.verdict, prediction.repetitions) if prediction else "refused",
            file=sys.stderr,
        )
        for name in (row["dataset"] + f", {row['framing']}" * (row["dataset"] == "utd"), "All"):
            groups.setdefault(name, []).append(outcome(prediction, row["action"]))
    print_outcomes("Set", dict(sorted(groups.items(), reverse=True)))
    for name in UPLOADS:
        prediction = predict(recogniser, read_video(data_folder() / "uploads" / f"{name}.mp4", folder))
        print(f"{name}: {describe(prediction.verdict, prediction.repetitions) if prediction else 'refused'}")


def teaching(folder: Path = FOLDER) -> None:
    """Two of UTD-MHAD's people teach its three actions, and the other two are scored; and the other way round."""
    rows = [row for row in _labelled() if row["dataset"] == "utd"]
    clips = [(row, read_video(data_folder() / "action_videos" / row["file"], folder)) for row in rows]
    people, groups = sorted({row["person"] for row in rows}), dict[str, list[list[bool]]]()
    for teachers in (people[:2], people[2:]):
        support_set: dict[str, list[Recording]] = {}
        for row, recording in clips:
            if recording and row["person"] in teachers:
                support_set.setdefault(row["action"], []).append(recording)
        recogniser = train_few_shot(support_set, silent)
        for row, recording in clips:
            if row["person"] not in teachers:
                groups.setdefault(row["framing"], []).append(outcome(predict(recogniser, recording), row["action"]))
    print_outcomes("Framing", groups | {"All": [each for group in groups.values() for each in group]})


def speed(release: Path, clip: Path = Path("action_videos/utd_wave_s3_1.mp4")) -> None:
    """The CPU time of `fourd recognize` on one thread, with start-up, here and in a checkout of a `release`."""
    rows = []
    for name, source in {"This version": Path.cwd(), release.name: release}.items():
        command = [sys.executable, "-m", "fourd_core", "recognize", str((data_folder() / clip).resolve())]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=source, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        rows.append([name, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime])
    print_table(["Version", "Seconds"], rows, 1)


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({each.__name__: each for each in (real, teaching, speed)})
