"""`everyday` on synthetic clips: `python -m benchmarks.action_renders windows|repetitions|errors`.

The people and the captures are test ones. Written motion is that of training, with other seeds.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tyro

from benchmarks.action_video import predict, read_video
from benchmarks.table import print_table
from fourd_core.actions.data.colour_video import mean_body
from fourd_core.actions.data.recordings import POOL, Recording
from fourd_core.actions.recognize import load_recogniser
from fourd_core.actions.repetitions import COUNTED
from fourd_core.actions.training.everyday_clips import MIX, EverydayClips
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.motion_library import LIBRARY_FPS, read_motion_library
from fourd_core.formats.video import write_video
from fourd_core.pipelines.person import film_person
from fourd_core.progress import silent
from fourd_core.render.shading import alpha_composite
from fourd_core.runtime.hub import data_folder
from fourd_core.settings import RecognizeSettings
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.everyday.written import NONE, perform
from fourd_core.synthetic.motion.performances import Performers
from fourd_core.synthetic.motion.posing import ARMS, HANDS
from fourd_core.synthetic.rendering.clean import CameraSetup, render_clip, world_to_camera
from fourd_core.synthetic.rendering.performances import posed_meshes
from fourd_core.synthetic.sensors.joint_errors import misread
from fourd_core.synthetic.sensors.kinect import BodySurface, random_sensor, scan

FOLDER = Path("runs/action-renders")
TEST_SEED = 1000
BACKDROP = np.array([70, 170, 90])


def windows(each: int = 20) -> None:
    """Single windows as in training, `each` of every action: with simulated errors in the joints, and as depth."""
    recogniser, rng = load_recogniser(RecognizeSettings(model="everyday")), np.random.default_rng(TEST_SEED)
    clips = EverydayClips(read_motion_library(data_folder(), "test"), mean_body(), recogniser.model_config, TEST_SEED)

    def accuracy(action: str, depth: bool) -> float:
        drawn = [clips.draw(rng, action, depth) for _ in range(each)]
        found = recogniser.logits([clip.points for clip in drawn])[:, -1].argmax(dim=-1)
        return 100 * float(
            np.mean([(*recogniser.labels, NONE)[x] == clip.action for x, clip in zip(found, drawn, strict=True)])
        )

    scores = {action: [accuracy(action, depth) for depth in (False, True)] for action in MIX}
    scores["Mean"] = np.mean(list(scores.values()), axis=0).tolist()
    print_table(["Action", "Colour (%)", "Depth (%)"], [[name, *row] for name, row in scores.items()], 0)


def _performances(clips: int) -> Iterator[tuple[str, int, Person, JointRotations, JointPositions, CameraSetup]]:
    """Each counted action in turn, 2 to 10 times, from up to 60° to either side."""
    people = Performers.of(data_folder(), "test").people
    for number in range(clips):
        rng, action = np.random.default_rng([TEST_SEED, number]), list(COUNTED)[number % len(COUNTED)]
        person, count = Person.of(read_character(people[number % len(people)])), 2 + number * 4 % 9
        rotations, performance = perform(action, count, person.joints, rng, pause=rng.uniform(0.1, 0.6))
        azimuth = rng.uniform(50, 90) if action == "push-up" else rng.uniform(-60, 60)
        yield action, count, person, rotations, performance.positions, CameraSetup(azimuth, rng.uniform(0, 12))


def _film(
    path: Path, person: Person, rotations: JointRotations, positions: JointPositions, setup: CameraSetup
) -> JointPositions:
    """On a plain backdrop, at the rate that a video is read at. Gives the true joints, in the camera frame."""
    meshes, positions = list(posed_meshes(person, rotations[::2], positions[::2, 0])), positions[::2]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        images = (alpha_composite(picture, BACKDROP) for picture, _ in render_clip(meshes, setup))
        write_video(path, zip(np.arange(len(meshes)) * 2 / LIBRARY_FPS, images, strict=True))
    rotation, translation = world_to_camera(meshes, setup)
    return positions @ rotation.T + translation


def repetitions(folder: Path = FOLDER, colour: int = 10, depth: int = 30) -> None:
    """So many clips of each kind. The action is not given, so a wrong label is a wrong count."""
    recogniser, results = load_recogniser(RecognizeSettings(model="everyday")), dict[str, list[list[bool]]]()
    for number, (action, count, person, rotations, positions, setup) in enumerate(_performances(max(colour, depth))):
        recordings: dict[str, Recording | None] = {}
        if number < colour:
            _film(path := folder / f"{number}.mp4", person, rotations, positions, setup)
            recordings["Colour"] = read_video(path, folder)
        if number < depth:
            rng = np.random.default_rng(number)
            points = scan(BodySurface.of(person), rotations, positions, random_sensor(rng), POOL, rng)
            recordings["Depth"] = Recording(points, np.arange(len(points)), LIBRARY_FPS)
        for kind, recording in recordings.items():
            prediction = predict(recogniser, recording)
            right = prediction is not None and prediction.verdict.label == action
            found = (prediction.repetitions or 0) if prediction and right else 0
            print(
                kind,
                action,
                count,
                found,
                prediction and [(x.label, x.repetitions) for x in prediction.segments],
                file=sys.stderr,
            )
            results.setdefault(kind, []).append([right, found == count, abs(found - count) <= 1])
    rows = [[kind, len(each), *100 * np.mean(each, axis=0)] for kind, each in results.items()]
    print_table(["Input", "Clips", "Right label (%)", "Exact (%)", "Within one (%)"], rows, 0)


def errors(folder: Path = FOLDER, clips: int = 10) -> None:
    """The error of each hand from its shoulder, in mm: the joint network's, and that which training simulates."""
    found: dict[str, list[np.ndarray]] = {"The network": [], "Simulated": []}
    for number, performance in enumerate(_performances(clips)):
        truth = _film(path := folder / f"{number}.mp4", *performance[2:])
        filmed, rng = film_person(path, None, silent, folder / path.stem), np.random.default_rng(number)
        truth, times = truth[filmed.frame_indices], filmed.frame_indices / filmed.fps
        readings = [filmed.tracks.positions], [misread(truth, times, 0, rng) for _ in range(10)]
        for own, positions in (
            (own, each) for own, group in zip(found.values(), readings, strict=True) for each in group
        ):
            error = (positions - truth)[:, HANDS] - (positions - truth)[:, ARMS]
            own.append(np.append(np.abs(error.mean(axis=0)).mean(axis=0), error.std(axis=0).mean(axis=0)))
    headers = [f"{kind}, {axis}" for kind in ("Steady", "Varying") for axis in ("across", "up", "depth")]
    print_table(["Joints", *headers], [[name, *1000 * np.mean(each, axis=0)] for name, each in found.items()], 0)


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({each.__name__: each for each in (windows, repetitions, errors)})
