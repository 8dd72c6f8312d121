"""Frames with a known truth that a fine-tune does not learn from, and an adapter's score on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from fourd_core.geometry.crop import Crop
from fourd_core.geometry.mesh import Mesh
from fourd_core.metrics.alignment import align_samples, sample_surfaces
from fourd_core.metrics.sequences import chamfer
from fourd_core.settings import EvaluateSettings
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig, sample
from fourd_core.synthetic.motion.augmentation import AnimationSampler
from fourd_core.synthetic.rendering.clean import CameraSetup, render_clip
from fourd_core.training.rendered import MIN_PIXELS

MAX_VIDEO_FRAMES = 12
AZIMUTHS = (45, 90, 225, 330)
PLACES = (0.25, 0.5, 0.75)
"""Of a rendered clip's frames, in the held-out end of its animation. A loop's last pose is its first."""
NO_SURFACE = 1.0
"""The distance for a frame that gets no mesh: half the subject's length."""


@dataclass(frozen=True)
class HeldOutClip:
    crops: Sequence[Crop]
    conditions: Sequence[Any]
    truth: Sequence[Mesh]
    """In the crops' frames."""

    def distances(self, backbone: Backbone[Any], sampling: SamplingConfig) -> Iterator[float]:
        """Each frame's Chamfer distance, as `evaluate` would give it for that frame alone."""
        frames = zip(sample(backbone, self.conditions, sampling), self.crops, self.conditions, self.truth, strict=True)
        for latents, crop, condition, truth in frames:
            if (shape := backbone.decode(latents, crop, condition, None)) is None:
                yield NO_SURFACE
                continue
            pair = (sample_surfaces([x], EvaluateSettings.points, seed) for seed, x in enumerate((shape.mesh, truth)))
            [predicted], [true] = align_samples(next(pair), next(pair), "clip")
            yield chamfer(predicted, true)


def rendered_held_out(sampler: AnimationSampler, backbone: Backbone[Any]) -> Iterator[HeldOutClip]:
    """The ends of the animations, which `sampler` leaves out, each from another side."""
    for azimuth, animation in zip(AZIMUTHS, cycle(sampler.animations)):
        times = animation.duration * (sampler.share + (1 - sampler.share) * np.array(PLACES))
        poses, setup = [sampler.character.pose(animation, time) for time in times], CameraSetup(azimuth)
        if not all(pose.face_vectors().any() for pose in poses):  # An animation may shrink it to nothing.
            continue
        frames = [(image[..., :3], image[..., 3] > 127, mesh) for image, mesh in render_clip(poses, setup)]
        if all(mask.sum() >= MIN_PIXELS for _, mask, _ in frames):
            crops = [backbone.crop(image, mask, setup.camera) for image, mask, _ in frames]
            truth = [mesh.transformed(crop.rotation.T) for (*_, mesh), crop in zip(frames, crops, strict=True)]
            yield HeldOutClip(crops, backbone.encode_images(crops), truth)
