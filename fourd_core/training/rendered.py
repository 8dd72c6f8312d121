"""Rendered clips to a backbone's conditions and latents, for training and for fine-tuning."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import torch

from fourd_core.backbones.compact.encoder import CompactEncoder
from fourd_core.errors import InputError
from fourd_core.geometry.mesh import subject_scale
from fourd_core.joints.coordinates import to_crop_coordinates
from fourd_core.swit.backbone import Backbone, Shape
from fourd_core.synthetic.rendering.domain_randomisation import RenderedFrame
from fourd_core.training.batches import LatentBatch, LatentClip

ENCODE_BATCH_SIZE = 256
MIN_PIXELS = 50
MAX_ATTEMPTS = 50

FrameEncoder = Backbone[Any] | CompactEncoder


def visible_clip(render: Callable[[], list[RenderedFrame]], subject: object) -> list[RenderedFrame]:
    """The first of `render`'s clips that shows the subject in every frame. A flat one may be seen edge on."""
    for _ in range(MAX_ATTEMPTS):
        if (frames := render()) and all(frame.mask.sum() >= MIN_PIXELS for frame in frames):
            return frames
    raise InputError(f"{subject} is too thin, or its parts too far apart, to show in a picture.")


def encode_clips(encoder: FrameEncoder, clips: Sequence[Sequence[RenderedFrame]]) -> list[LatentClip]:
    extents = ([2 / subject_scale(np.array([frame.truth.mesh.bounds for frame in clip]))] * len(clip) for clip in clips)
    frames = _encode_frames(encoder, zip(chain(*clips), chain(*extents), strict=True))
    return [list(islice(frames, len(clip))) for clip in clips]


def _encode_frames(encoder: FrameEncoder, frames: Iterator[tuple[RenderedFrame, float]]) -> Iterator[LatentBatch]:
    while batch := list(islice(frames, ENCODE_BATCH_SIZE)):
        crops = [encoder.crop(frame.image, frame.mask, frame.camera) for frame, _ in batch]
        for (frame, extent), crop, condition in zip(batch, crops, encoder.encode_images(crops), strict=True):
            truth = frame.truth.transformed(crop.rotation.T)
            latents = encoder.encode(Shape(truth.mesh, size=1.0, extent=extent), crop, condition)
            depth, positions = -truth.mesh.centroid()[2], encoder.token_positions(condition)[None, None]
            labels = {"joints": to_crop_coordinates(truth.joints, depth, crop.tan_half_fov)}
            if frame.in_view is not None:
                labels["landmarks"] = to_crop_coordinates(truth.landmarks, depth, crop.tan_half_fov)
                labels |= {"facings": truth.facings, "contacts": truth.contacts, "in_view": frame.in_view}
            tensors = {name: torch.tensor(label).float()[None, None] for name, label in labels.items()}
            yield LatentBatch(latents, positions, condition, **tensors)
