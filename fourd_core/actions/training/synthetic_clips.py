"""The synthetic training set. It is rendered a shard at a time, when first asked for, and kept on disk."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import torch
from jaxtyping import Float, Int
from safetensors.torch import load_file, save
from torch import Tensor

from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.preprocessing import PointClips, centre_and_height, downsample_points
from fourd_core.actions.training.augmentation import spatial_warp, time_warp
from fourd_core.errors import writing
from fourd_core.runtime.hashing import fingerprint, settings_hash
from fourd_core.synthetic.motion.performances import Performers
from fourd_core.synthetic.sensors.kinect import random_appearance, random_sensor, scan

SHARD_FORMAT = 1
SHARD_CLIPS = 512
ACTIONS = 2048
"""Clip n is a performance of action n modulo this."""
PHASE_STEPS = 1000
TERMS = (
    "Synthetic clips of people from Microsoft Rocketbox and VALID (MIT), with motion from Mesh2Motion (CC0) and from "
    "mocap.cs.cmu.edu (free for any use; that database was created with funding from NSF EIA-0196217)."
)


@dataclass(frozen=True)
class SyntheticBatch:
    clips: PointClips
    joints: Float[Tensor, "clip frame joint 3"]
    actions: Int[Tensor, " clip"]


class SyntheticClips:
    def __init__(self, performers: Performers, model_config: ModelConfig, count: int, folder: Path) -> None:
        self.performers, self.model_config, self.count = performers, model_config, count
        files = [fingerprint(path) for path in (*performers.people, *performers.motions)]
        sources = [SHARD_FORMAT, files, model_config.frames, model_config.points]
        if performers.library:
            sources.append([clip.name for clip in performers.library.library.clips])
        self.fingerprint, self._folder = (sources, count), folder / f"synthetic-{settings_hash(sources)}"
        self._shard = cache(self._load_shard)

    def batch(self, step: int, size: int, seed: int, device: torch.device, view: int = 0) -> SyntheticBatch:
        """Augmented. The first epoch takes the clips in order, so that training starts with the first shard.

        Another `view` has other performances of the same actions, where there are enough clips to have any.
        """
        rng, numbers = np.random.default_rng([seed, 4, step]), np.arange(step * size, (step + 1) * size)
        if numbers[-1] >= self.count:
            numbers = rng.integers(self.count, size=size)
        if view:
            later = numbers + view * ACTIONS
            numbers, rng = np.where(later < self.count, later, numbers % ACTIONS), rng.spawn(1)[0]
        stacked = torch.stack([self._shard(int(number) // SHARD_CLIPS)[number % SHARD_CLIPS] for number in numbers])
        warped, points = spatial_warp(stacked.to(device).float(), rng), self.model_config.points
        actions = torch.from_numpy(numbers % ACTIONS).to(device)
        return SyntheticBatch(warped[:, :, :points].contiguous(), warped[:, :, points:], actions)

    def render(self, number: int) -> Float[Tensor, "frame point_or_joint 3"]:
        """Preprocessed as a recording is. Each frame's points are followed by its joints."""
        rng, bodies, points = np.random.default_rng([number, 5]), self.performers.bodies, self.model_config.points
        body, sensor = random_appearance(bodies[rng.integers(len(bodies))], rng), random_sensor(rng)
        phases = time_warp(0, PHASE_STEPS, self.model_config.frames, rng) / PHASE_STEPS
        rotations, positions = self.performers.perform(number % ACTIONS, body.joints, phases, rng)
        frames = scan(body, rotations, positions, sensor, int(points * rng.uniform(1.2, 2.4)), rng)
        centre, height = centre_and_height(frames)
        clip, joints = (torch.from_numpy((each - centre) / height).float() for each in (frames, sensor.view(positions)))
        return torch.cat([downsample_points(clip[None], points)[0], joints], dim=1)

    def _load_shard(self, index: int) -> Tensor:
        numbers = range(index * SHARD_CLIPS, min((index + 1) * SHARD_CLIPS, self.count))
        if not (path := self._folder / f"{numbers.start}-{numbers.stop}.safetensors").exists():
            clips = torch.stack([self.render(number).half() for number in numbers])
            with writing(path), NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(save({"clips": clips}))
            Path(file.name).replace(path)
        return load_file(path)["clips"]
