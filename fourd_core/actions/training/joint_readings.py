"""Everyday actions as the joint network reads them in renders, with errors that no simulation of it has.

Reading one takes seconds, so they are made a shard at a time, when first asked for, and kept on disk.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from jaxtyping import Float
from numpy.random import Generator
from safetensors.numpy import load_file, save_file
from scipy.spatial.transform import Rotation

from fourd_core.actions.data.posed_body import interpolate
from fourd_core.errors import writing
from fourd_core.formats.atomic import atomic_write
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.motion_library import LIBRARY_FPS
from fourd_core.geometry.mesh import Matrix
from fourd_core.geometry.rotations import between_keys, to_matrices, to_quaternions
from fourd_core.pipelines.person import RenderReader
from fourd_core.progress import Progress, with_progress
from fourd_core.runtime.hashing import fingerprint, settings_hash
from fourd_core.skeleton.asset import JointPositions
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.everyday.sampler import EverydaySampler, random_action, random_interval
from fourd_core.synthetic.motion.posing import to_face_front
from fourd_core.synthetic.rendering.performances import render_performance

SHARD_FORMAT, SHARD_READINGS = 1, 32
SECONDS, WHOLE_SHARE = 3.0, 0.65
FPS_RANGE = (7, 10)
"""The rates that videos are read at."""


@dataclass(frozen=True)
class JointReading:
    positions: JointPositions
    """In the camera's axes. The hips are on their true path, since each render is centred."""
    times: Float[np.ndarray, " frame"]
    peaks: Float[np.ndarray, " peak"]


def random_camera(rng: Generator) -> Matrix:
    """From the axes of a person who faces +Z to those of a camera: half the time before them, and else anywhere."""
    yaw = rng.normal(0, 20) if rng.random() < 0.5 else rng.uniform(-180, 180) * rng.choice([0.55, 1])
    return Rotation.from_euler("yxz", (yaw, rng.normal(4, 9), rng.normal(0, 2)), degrees=True).as_matrix()


class JointReadings:
    """There are no push-ups among them, since the network is shown those stood upright."""

    def __init__(self, sampler: EverydaySampler, people: Sequence[Path], count: int, folder: Path) -> None:
        self._sampler, self._people, self._reader, self.count = sampler, people, RenderReader(), count
        sources = [SHARD_FORMAT, sampler.seed, self._reader.digests, list(map(fingerprint, people))]
        sources.append([clip.name for clip in sampler.library.clips])
        self.fingerprint, self._folder = (sources, count), folder / f"readings-{settings_hash(sources)}"
        self._shard, self._person = cache(self._load_shard), cache(lambda path: Person.of(read_character(path)))

    def by_action(self, progress: Progress) -> dict[str, list[JointReading]]:
        readings: dict[str, list[JointReading]] = {}
        for number in with_progress(range(self.count), "Reading joints in renders", self.count, progress):
            shard = self._shard(number // SHARD_READINGS)
            reading = JointReading(*(shard[f"{number}/{field.name}"] for field in fields(JointReading)))
            readings.setdefault(self._action(number), []).append(reading)
        return readings

    def _action(self, number: int) -> str:
        rng = np.random.default_rng([self._sampler.seed, 7, number])
        return next(action for action in iter(lambda: random_action(rng), None) if action != "push-up")

    def _read(self, number: int) -> JointReading:
        action, rng = self._action(number), np.random.default_rng([self._sampler.seed, 8, number])
        performance = self._sampler.sample(action, rng)
        start, end = random_interval(performance.seconds, performance.peaks, SECONDS, rng)
        times = np.arange(0, end - start, 1 / rng.uniform(*FPS_RANGE))
        places = (start + times) * LIBRARY_FPS
        truth = interpolate(performance.positions, places)
        rotations = to_matrices(between_keys(lambda keys: to_quaternions(performance.rotations[keys]), places))
        camera, whole = random_camera(rng) @ to_face_front(truth), action == "kick" or rng.random() < WHOLE_SHARE
        person = self._person(self._people[rng.integers(len(self._people))])
        read = self._reader.read(render_performance(person, rotations, camera, whole, rng), times).positions
        hips = (truth[:, :1] - truth[:, 0].mean(axis=0)) @ camera.T
        peaks = performance.peaks[(performance.peaks >= start - 1e-3) & (performance.peaks <= end + 1e-3)]
        return JointReading(read - read[:, :1] + hips, times, peaks - start)

    def _load_shard(self, index: int) -> dict[str, np.ndarray]:
        numbers = range(index * SHARD_READINGS, min((index + 1) * SHARD_READINGS, self.count))
        path = self._folder / f"{numbers.start}-{numbers.stop}.safetensors"
        with writing(path), FileLock(path.with_suffix(".lock")):
            if not path.exists():
                arrays = {f"{n}/{name}": x.copy() for n in numbers for name, x in vars(self._read(n)).items()}
                with atomic_write(path) as partial:
                    save_file(arrays, partial)
        return load_file(path)
