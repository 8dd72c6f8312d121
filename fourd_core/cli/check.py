"""Whether a backbone's weights work: one rendered frame of the demo horse, and how close its mesh is to the truth."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from fourd_core.backbones.registry import cost_warning, load_backbone, record_check
from fourd_core.cli.terminal import progress_bars
from fourd_core.errors import InputError
from fourd_core.finetuning.validation import ValidationClip
from fourd_core.geometry.crop import mask_iou
from fourd_core.pipelines.generate import MEMORY_ADVICE
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.render.raster import depth_peel
from fourd_core.runtime.devices import explain_out_of_memory
from fourd_core.settings import GenerateSettings
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses

log = logging.getLogger(__name__)

VIEW = CameraSetup(azimuth=62, elevation=8)
MIN_IOU = 0.65
"""A ball or a box in the horse's place stays well below this, and the horse in a slightly wrong pose above it."""
MAX_CHAMFER = 0.08
"""Trained compact weights give about half of this, and random or zeroed ones about twice as much."""


def check_backbone(**options: Any) -> None:
    settings, horse = GenerateSettings(**options, window=1), creature("horse", cells=100)
    if warning := cost_warning(settings, frames=1):
        log.warning(warning)
    with explain_out_of_memory(MEMORY_ADVICE), tempfile.TemporaryDirectory() as scratch, progress_bars() as progress:
        backbone, poses = load_backbone(settings, progress), looped_poses(horse, horse.animations[0], frames=1, fps=1)
        clip = ValidationClip.rendered(poses, VIEW, Path(scratch), backbone, progress)
        meshes = clip.meshes(choose_sampling(backbone, settings), progress)
        iou = mask_iou(depth_peel(meshes.raw.mesh(0), VIEW.camera).faces[..., 0] >= 0, clip.masks.mask(0))
        # A view-aligned backbone's mesh fills the mask whatever its weights are.
        chamfer = clip.score(meshes).cd if backbone.view_aligned else None
    record_check(settings, passed := iou >= MIN_IOU and (chamfer is None or chamfer <= MAX_CHAMFER))
    print(f"Silhouette IoU {iou:.2f}; {MIN_IOU} passes.")
    if chamfer is not None:
        print(f"Chamfer distance {chamfer:.3f}; {MAX_CHAMFER} or less passes.")
    if not passed:
        raise InputError(f"The weights of {settings.backbone} load, but the shape that they make is not the horse's.")
