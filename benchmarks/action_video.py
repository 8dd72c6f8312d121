"""Actions taught and named from colour video: `python -m benchmarks.action_video`.

Test people perform five test captures. Each performance has its own pace, start and posture.
"""

from pathlib import Path

import numpy as np
import tyro
from scipy.spatial.transform import Rotation

from benchmarks.table import print_table
from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.data.recordings import POOL, Recording, read_recording
from fourd_core.actions.few_shot import train_few_shot
from fourd_core.actions.predictions import top_k_verdict
from fourd_core.actions.training.cache import RecordingCache
from fourd_core.formats.bvh import MotionCapture, read_bvh
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.video import write_video
from fourd_core.progress import silent
from fourd_core.render.shading import alpha_composite
from fourd_core.runtime.hub import data_folder
from fourd_core.settings import RecordingSettings
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.captures import sample_motion
from fourd_core.synthetic.motion.performances import POSTURE_STD, Performers
from fourd_core.synthetic.rendering.clean import CameraSetup, render_clip

CAPTURES = {
    "jump": "cmu_02_04",
    "punch": "cmu_02_05",
    "scoop": "cmu_02_06",
    "kick": "cmu_soccer_4",
    "wipe": "cmu_washwindow_1b",
}
SECONDS, FPS = 2.0, 10
TEACHERS = 3
AZIMUTHS = (-45, -25, 0, 25, 45)
BACKDROP = np.array([70, 170, 90])


def busiest_start(capture: MotionCapture) -> float:
    """The start of the interval in which the joints turn most."""
    rotations = sample_motion(capture, np.arange(0, capture.animation.duration, 1 / FPS))
    turning = np.arccos(np.abs(np.vecdot(rotations[1:], rotations[:-1])).clip(max=1)).sum(axis=1)
    return float(np.convolve(turning, np.hanning(SECONDS * FPS), "valid").argmax()) / FPS


def film(path: Path, person: Person, capture: MotionCapture, azimuth: float, rng: np.random.Generator) -> None:
    pace = np.exp(rng.normal(0, 0.15))
    times = np.arange(0, SECONDS / pace, 1 / FPS)
    rotations = sample_motion(capture, busiest_start(capture) + rng.uniform(-0.2, 0.2) + pace * times)
    posture = Rotation.from_rotvec(rng.normal(0, POSTURE_STD, (rotations.shape[1], 3)))
    poses = person.play(np.array([(Rotation.from_quat(pose) * posture).as_quat() for pose in rotations]))
    meshes = [pose.mesh.transformed(translation=np.array([0, -pose.mesh.bounds[0, 1], 0])) for pose in poses]
    images = (
        alpha_composite(rgba, BACKDROP) for rgba, _ in render_clip(meshes, CameraSetup(azimuth, rng.uniform(0, 15)))
    )
    write_video(path, zip(times, images, strict=True))


def main(folder: Path = Path("runs/action-video"), queries: int = 6) -> None:
    """`folder` keeps the clips and their recordings. `queries` people are scored, after those who teach."""
    data, cache = data_folder(), RecordingCache(RecordingSettings(), folder)
    people = np.random.default_rng(0).permutation(np.array(Performers.of(data, "test").people))[: TEACHERS + queries]
    captures = {name: read_bvh(data / "mocap" / f"{file}.bvh") for name, file in CAPTURES.items()}
    folder.mkdir(parents=True, exist_ok=True)

    def recording(person: int, action: int, azimuth: int) -> Recording:
        name, rng = list(captures)[action], np.random.default_rng([person, action])
        if not (path := folder / f"{name}-{person}.mp4").exists():
            film(path, Person.of(read_character(people[person])), captures[name], azimuth, rng)
        return cache.recording(LabelledRecording(path, lambda *options: read_recording(path, *options), action), POOL)

    support_set = {name: [recording(p, action, 0) for p in range(TEACHERS)] for action, name in enumerate(captures)}
    recogniser = train_few_shot(support_set, silent)
    results: dict[int, list[tuple[bool, bool]]] = {abs(azimuth): [] for azimuth in sorted(AZIMUTHS, key=abs)}
    for person in range(TEACHERS, len(people)):
        for action, name in enumerate(captures):
            azimuth = AZIMUTHS[(person + action) % len(AZIMUTHS)]
            logits = recogniser.clip_logits(recording(person, action, azimuth).points)[-1]
            verdict = top_k_verdict(recogniser.probabilities(logits), recogniser.labels, 1)
            results[abs(azimuth)].append((verdict.label == name, verdict.unsure))
    groups = {f"{angle}°": each for angle, each in results.items()} | {"All": [x for e in results.values() for x in e]}
    rows = [[name, len(each), *100 * np.mean(each, axis=0)] for name, each in groups.items()]
    print_table(["Seen from", "Clips", "Accuracy", "Unsure"], rows, 1)


if __name__ == "__main__":
    tyro.cli(main)
