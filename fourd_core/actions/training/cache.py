"""Training recordings, read once and sampled a few times over, so that a batch costs little."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import torch
from jaxtyping import Float16, Int
from safetensors.numpy import load_file, save

from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.data.recordings import Recording
from fourd_core.actions.model.activity import active_interval
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.preprocessing import downsample_points, normalise_points
from fourd_core.errors import InputError, writing
from fourd_core.progress import Progress, with_progress
from fourd_core.runtime.hashing import fingerprint, settings_hash
from fourd_core.settings import RecordingSettings

CACHE_FORMAT = 3
CACHED_FIELDS = ("points", "frame_indices", "fps")
CLEAN_VARIANTS, NOISY_VARIANTS = 4, 2
NOISE = (0.008, 0.03)
"""The range of the noisy variants' standard deviation, in subject heights."""
MIN_SHARE = 0.4
"""The smallest share of a frame's points that a variant is sampled from."""
MEMORY_POINTS = 400_000
"""The memory cache holds this many recordings divided by the points in a frame: about 2 GB."""


@dataclass(frozen=True)
class ResampledRecording:
    points: Float16[np.ndarray, "variant frame point 3"]
    labels: Int[np.ndarray, " frame"]
    active_interval: tuple[float, float] = (0, 0)

    def __len__(self) -> int:
        return len(self.labels)

    def sample(
        self, frames: Int[np.ndarray, " frame"], rng: np.random.Generator
    ) -> Float16[np.ndarray, "frame point 3"]:
        """Each frame from any of the clean variants, or all from one of the noisy ones. Indices are clamped."""
        variant, frames = rng.integers(len(self.points)), frames.clip(0, len(self) - 1)
        return self.points[
            rng.integers(CLEAN_VARIANTS, size=len(frames)) if variant < CLEAN_VARIANTS else variant, frames
        ]


class RecordingCache:
    def __init__(self, settings: RecordingSettings, folder: Path | None) -> None:
        """With a `folder`, decoded recordings are kept there."""
        self.settings, self.folder = settings, folder
        self._variants = lru_cache(lambda points: lru_cache(MEMORY_POINTS // points)(self._sampled))

    def recording(self, example: LabelledRecording, pool: int) -> Recording:
        if self.folder is None:
            return example.read(self.settings, pool)
        key = settings_hash([CACHE_FORMAT, fingerprint(example.path), example.part, asdict(self.settings), pool])
        if not (path := self.folder / f"{key}.safetensors").exists():
            recording = example.read(self.settings, pool)
            with writing(path), NamedTemporaryFile(dir=self.folder, delete=False) as file:
                file.write(save({name: np.asarray(getattr(recording, name)) for name in CACHED_FIELDS}))
            Path(file.name).replace(path)
        saved = load_file(path)
        return Recording(saved["points"], saved["frame_indices"], saved["fps"].item())

    def preload(self, examples: Sequence[LabelledRecording], pool: int, progress: Progress) -> tuple[float, float]:
        """Read them all, so that a bad one is named before training. Returns their median duration and frame rate."""
        durations_and_rates = []
        for example in with_progress(examples, "Reading recordings", len(examples), progress):
            recording = self.recording(example, pool)
            if isinstance(example.label, tuple) and recording.frame_indices[-1] >= len(example.label):
                raise InputError(f"{example.path} has more frames than labels.")
            durations_and_rates.append((recording.seconds, recording.fps))
        seconds, fps = np.median(durations_and_rates, axis=0).tolist()
        return seconds, fps

    def variants(self, example: LabelledRecording, model_config: ModelConfig) -> ResampledRecording:
        return self._variants(model_config.points)(example, model_config.points, model_config.pool)

    def _sampled(self, example: LabelledRecording, points: int, pool: int) -> ResampledRecording:
        recording = self.recording(example, pool)
        frames, rng, variants = normalise_points(recording.points), np.random.default_rng(len(recording.points)), []
        for variant in range(CLEAN_VARIANTS + NOISY_VARIANTS):
            subset = frames[:, rng.permutation(pool)[: int(pool * rng.uniform(MIN_SHARE, 1))]]
            if variant >= CLEAN_VARIANTS:
                subset += rng.uniform(*NOISE) * rng.standard_normal(subset.shape, np.float32)
            variants.append(downsample_points(torch.from_numpy(subset).contiguous()[None], points)[0].half().numpy())
        return ResampledRecording(
            np.stack(variants), example.labels_at(recording.frame_indices), active_interval(recording.points)
        )
