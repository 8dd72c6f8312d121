"""Looking into the model: what a recogniser attends to, and how pre-training reconstructs masked tubes.

Points are normalised, so lengths are in subject heights.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from fourd_core.actions.data.recordings import Recording
from fourd_core.actions.model.attention_maps import attention_received
from fourd_core.actions.model.autoencoder import MaskedAutoencoder, mask_batch
from fourd_core.actions.model.config import STRIDE
from fourd_core.actions.model.masking import masked_points
from fourd_core.actions.model.preprocessing import (
    PointFrames,
    centre_and_height,
    corrupt_points,
    downsample_points,
    normalise_points,
    uniform_frame_indices,
)
from fourd_core.actions.model.recogniser import Recogniser
from fourd_core.actions.model.tubes import MOTION_SCALE, POINT_SPACING, build_tubes, scene_flow
from fourd_core.actions.training.recipes import EncoderRecipe

MAX_POINTS = 700
ATTENTION_RADIUS = 0.07
"""How far from its anchor a tube's attention is spread over the points."""


@dataclass(frozen=True)
class ReconstructedStep:
    """One of the encoder's time steps."""

    visible: Float[Tensor, "visible 3"]
    masked: Float[Tensor, "masked 3"]
    reconstructed: Float[Tensor, "reconstructed 3"]
    anchors: Float[Tensor, "tube 3"]
    motion: Float[Tensor, "tube 3"]
    """The decoder's prediction at each masked tube's anchor."""


@dataclass(frozen=True)
class InspectedFrame:
    points: Float[Tensor, "point 3"]
    speed: Float[Tensor, " point"]
    attention: Float[Tensor, " point"]
    """Both run from 0 to 1."""
    step: int
    """Its index among the reconstructed steps."""


def corrupt_recording(recording: Recording, seconds: float, noise: float, dropped: float) -> Recording:
    """Its first `seconds`, with `noise` as a share of the subject's height, and a share of its points `dropped`."""
    kept = slice(int(seconds * recording.fps))
    points = recording.points[kept]
    points = corrupt_points(points, noise * centre_and_height(points)[1], dropped)
    person = recording.person and replace(recording.person, pixels=recording.person.pixels[kept])
    return replace(recording, points=points, frame_indices=recording.frame_indices[kept], person=person)


@torch.no_grad()
def inspect_frames(
    recording: Recording, indices: np.ndarray, recogniser: Recogniser, autoencoder: MaskedAutoencoder
) -> tuple[list[InspectedFrame], list[ReconstructedStep]]:
    """For the frames at `indices`. A long recording is run in chunks as long as the model's training clips."""
    frames: list[InspectedFrame] = []
    steps: list[ReconstructedStep] = []
    for chunk in np.array_split(indices, min(max(round(recording.seconds / recogniser.seconds), 1), len(indices))):
        points, local = normalise_points(recording.points[chunk[0] : chunk[-1] + 1]), chunk - chunk[0]
        clouds, phases = torch.from_numpy(points[local, :MAX_POINTS]), (local + 0.5) / len(points)
        flow = scene_flow(clouds, torch.from_numpy(points[np.append(local[0], local[:-1])]))
        speeds = ((flow.norm(dim=-1) - POINT_SPACING / 2) * 2 / MOTION_SCALE).clamp(0, 1)
        attention, reconstructed = _attention(points, clouds, phases, recogniser), _reconstruct(points, autoencoder)
        step_indices = [len(steps) + int(phase * len(reconstructed)) for phase in phases]
        frames += map(InspectedFrame, clouds, speeds, attention, step_indices)
        steps += reconstructed
    return frames, steps


def _attention(
    points: PointFrames, clouds: Float[Tensor, "frame point 3"], phases: np.ndarray, recogniser: Recogniser
) -> Float[Tensor, "frame point"]:
    """`phases` say how far through `points` each of the `clouds` is, from 0 to 1."""
    config = recogniser.model_config
    tubes = build_tubes(_model_input(points, config.frames, config.points), config)
    received, steps = attention_received(recogniser.network.encoder, tubes)[0], (phases * config.steps).astype(int)
    falloff = torch.exp(-((torch.cdist(clouds, tubes.anchors[0, steps]) / ATTENTION_RADIUS) ** 2))
    return (falloff * (received / received.quantile(0.95))[steps, None]).amax(dim=-1).clamp(0, 1)


def _reconstruct(points: PointFrames, autoencoder: MaskedAutoencoder) -> list[ReconstructedStep]:
    config = autoencoder.encoder.model_config
    clip = _model_input(points, config.frames, config.points)
    batch = mask_batch(clip, config, EncoderRecipe.masking, EncoderRecipe.mask_share, seed=0)
    predicted, anchor_frames = autoencoder.reconstruct(batch), slice(STRIDE - 1, None, STRIDE)
    masks = masked_points(clip, batch.unmasked.anchors, batch.mask)[0, anchor_frames]
    return [
        ReconstructedStep(cloud[~mask], cloud[mask], (anchors[:, None] + offsets[:, 1]).flatten(0, 1), anchors, motion)
        for cloud, mask, anchors, offsets, motion in zip(
            clip[0, anchor_frames], masks, predicted.anchors[0], predicted.offsets[0], predicted.motion[0], strict=True
        )
    ]


def _model_input(points: PointFrames, frames: int, count: int) -> Tensor:
    return downsample_points(torch.from_numpy(points[uniform_frame_indices(0, len(points), frames)])[None], count)
