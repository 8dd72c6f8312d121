"""Fitting the meshes' poses so that their silhouettes match the masks, coarse to fine, in chunks of frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.optim.adam import adam

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Matrix, Points, Vector
from fourd_core.render.silhouette import ProjectionMatrices, render_silhouettes
from fourd_core.runtime.threads import thread_map
from fourd_core.trajectory.loss import LossWeights, TargetMasks, rotation_loss, silhouette_loss, smoothness_loss
from fourd_core.trajectory.targets import FrameReader, SilhouetteTarget, resample_to_roi, roi_matrix

CHUNK_FRAMES, CONTEXT_FRAMES = 48, 6
"""The frames in a chunk, and the overlap on either side of it that keeps the path continuous between chunks."""
ADAM: dict[str, Any] = {"beta1": 0.6, "beta2": 0.9, "eps": 1e-8, "weight_decay": 0, "amsgrad": False, "maximize": False}
FOCAL_FRAMES = 6
GOOD_IOU = 0.95
"""A focal length that gives this IoU is not fitted further."""
MIN_FOCAL_GAIN = 0.015, 0.25
"""A fitted focal length is kept only if it lowers 1 - IoU by this much, and by this fraction."""


@dataclass(frozen=True)
class PyramidLevel:
    side: int
    """Pixels across each frame's region of interest (ROI)."""
    steps: int
    learning_rate: float
    """Adam's initial rate, in ROI widths for lateral motion and in log depth."""


@dataclass(frozen=True)
class OptimiserConfig:
    weights: LossWeights = LossWeights()
    levels: tuple[PyramidLevel, ...] = (PyramidLevel(32, 8, 0.012), PyramidLevel(80, 14, 0.005))
    rotations: bool = False
    """Also optimise each mesh's rotation, for a backbone whose meshes are not aligned with the view."""
    fit_focal: bool = False
    device: torch.device = torch.device("cpu")


COARSE_LEVEL = PyramidLevel(24, 60, 0.05)
"""Runs before the other levels when the initial IoU is poor, or rotations are optimised."""
POOR_INITIAL_IOU = 0.5


@dataclass(frozen=True)
class TrajectoryFit:
    positions: Points
    rotations: Float[np.ndarray, "frame 3 3"]
    camera: Camera
    ious: Float[np.ndarray, " frame"]
    """Measured in the last level's ROIs."""


def fit_poses(
    frames: FrameReader, times: Sequence[float], camera: Camera, config: OptimiserConfig, start: Points | None = None
) -> Iterator[tuple[Vector, Matrix]]:
    """Each frame's position and rotation, in memory that does not grow with the clip."""

    def fit_chunk(indices: range) -> TrajectoryFit:
        """Its targets are freed before the next chunk's are made."""
        targets = list(thread_map(lambda index: SilhouetteTarget.of(*frames(index)), indices))
        guess = initial_fit(targets, camera, None if start is None else start[indices])
        return refine(targets, [times[i] for i in indices], guess, config)

    for first in range(0, len(times), CHUNK_FRAMES):
        indices = range(max(first - CONTEXT_FRAMES, 0), min(first + CHUNK_FRAMES + CONTEXT_FRAMES, len(times)))
        fit = fit_chunk(indices)
        kept = slice(first - indices[0], first - indices[0] + CHUNK_FRAMES)
        yield from zip(fit.positions[kept], fit.rotations[kept], strict=True)


def fit_focal_length(
    frames: FrameReader, count: int, camera: Camera, config: OptimiserConfig, start: Points | None = None
) -> Camera | None:
    """The camera with a focal length fitted to a few frames; None if `camera` explains them about as well."""
    indices = np.unique(np.linspace(0, count - 1, FOCAL_FRAMES).round().astype(int))
    targets = [SilhouetteTarget.of(*frames(int(index))) for index in indices]
    unsmoothed = replace(config, weights=replace(config.weights, depth_smoothness=0, lateral_smoothness=0))
    guess, score_only = initial_fit(targets, camera, None if start is None else start[indices]), PyramidLevel(80, 0, 0)
    if _optimise_level(targets, indices.tolist(), guess, unsmoothed, score_only).ious.mean() > GOOD_IOU:
        return None
    fixed = refine(targets, indices.tolist(), guess, unsmoothed)
    with_focal = replace(unsmoothed, fit_focal=True, levels=(PyramidLevel(40, 36, 0.012), PyramidLevel(80, 14, 0.004)))
    free = refine(targets, indices.tolist(), fixed, with_focal)
    gain, mismatch = np.mean(free.ious - fixed.ious), 1 - fixed.ious.mean()
    return free.camera if gain > max(MIN_FOCAL_GAIN[0], MIN_FOCAL_GAIN[1] * mismatch) else None


def initial_fit(targets: Sequence[SilhouetteTarget], camera: Camera, positions: Points | None = None) -> TrajectoryFit:
    """At `positions`, or else at a closed-form guess."""
    if positions is None:
        positions = np.array([target.initial_position(camera) for target in targets])
    return TrajectoryFit(positions, np.tile(np.eye(3), (len(targets), 1, 1)), camera, np.zeros(len(targets)))


def refine(
    targets: Sequence[SilhouetteTarget], times: Sequence[float], start: TrajectoryFit, config: OptimiserConfig
) -> TrajectoryFit:
    fit, score_only = start, replace(COARSE_LEVEL, steps=0)
    if config.rotations or _optimise_level(targets, times, start, config, score_only).ious.min() < POOR_INITIAL_IOU:
        fit = _optimise_level(targets, times, fit, config, COARSE_LEVEL)
    for level in config.levels:
        fit = _optimise_level(targets, times, fit, config, level)
    return fit


class _PoseParameters(torch.nn.Module):
    """Offsets from a fit, scaled so that each changes the silhouette independently, and about equally."""

    FOCAL_GAIN, ROTATION_GAIN = 8.0, 4.0

    def __init__(self, start: TrajectoryFit, targets: Sequence[SilhouetteTarget], config: OptimiserConfig) -> None:
        super().__init__()
        count, self.camera = len(targets), start.camera
        self.rois = [
            target.roi(start.camera.matrix @ np.column_stack([rotation, position]))
            for target, rotation, position in zip(targets, start.rotations, start.positions, strict=True)
        ]
        self.widths, self.initial_positions, self.initial_rotations, self.initial_intrinsics = (
            torch.tensor(values, dtype=torch.float32, device=config.device)
            for values in (np.ptp(self.rois, axis=1), start.positions, start.rotations, start.camera.matrix)
        )
        self.translation_deltas = torch.nn.Parameter(torch.zeros(count, 3, device=config.device))
        self.rotation_deltas = torch.nn.Parameter(torch.zeros(count, 3, device=config.device), config.rotations)
        self.log_focal_delta = torch.nn.Parameter(torch.zeros((), device=config.device), config.fit_focal)

    def magnification(self) -> Float[Tensor, ""]:
        return (self.log_focal_delta * self.FOCAL_GAIN).exp()

    def positions(self) -> Float[Tensor, "frame 3"]:
        """Depth scales with the focal length, which keeps the subject's position and size in the image."""
        lateral, z = self.initial_positions.split(2, dim=1)
        lateral = lateral - z * self.translation_deltas[:, :2] * self.widths / self.camera.focal
        return torch.cat([lateral, z * self.magnification()], dim=1) * self.translation_deltas[:, 2:].exp()

    def rotations(self) -> Float[Tensor, "frame 3 3"]:
        if not self.rotation_deltas.requires_grad:
            return self.initial_rotations
        axes = torch.eye(3, device=self.rotation_deltas.device)[None]
        generators = torch.linalg.cross(axes, self.rotation_deltas[:, None] * self.ROTATION_GAIN)
        # On the CPU, since Apple's MPS has no kernel for it.
        return generators.cpu().matrix_exp().to(generators.device) @ self.initial_rotations

    def projections(self) -> ProjectionMatrices:
        intrinsics = torch.cat(
            [self.initial_intrinsics[:, :2] * self.magnification(), self.initial_intrinsics[:, 2:]], dim=1
        )
        return intrinsics @ torch.cat([self.rotations(), self.positions()[..., None]], dim=2)

    def fit(self, ious: Float[Tensor, " frame"]) -> TrajectoryFit:
        positions, rotations, scores = (x.cpu().double().numpy() for x in (self.positions(), self.rotations(), ious))
        return TrajectoryFit(
            positions, rotations, replace(self.camera, focal=self.camera.focal * float(self.magnification())), scores
        )


@torch.inference_mode(False)  # The caller may have turned gradients off.
def _optimise_level(
    targets: Sequence[SilhouetteTarget],
    times: Sequence[float],
    start: TrajectoryFit,
    config: OptimiserConfig,
    level: PyramidLevel,
) -> TrajectoryFit:
    def tensor(values: object) -> Tensor:
        return torch.tensor(np.array(values), dtype=torch.float32, device=config.device)

    parameters = _PoseParameters(start, targets, config)
    image_box = np.array([[0, 0], [start.camera.width, start.camera.height]])
    truth = TargetMasks(
        tensor(
            [
                resample_to_roi(target.coverage, target.box, roi, level.side)
                for target, roi in zip(targets, parameters.rois, strict=True)
            ]
        ),
        tensor([resample_to_roi(np.ones((1, 1)), image_box, roi, level.side) for roi in parameters.rois]),
        parameters.widths / tensor(image_box[1]),
    )
    meshes = [target.silhouette_mesh for target in targets]
    to_rois = tensor([roi_matrix(roi, level.side) for roi in parameters.rois])
    centroids, elapsed = tensor([target.centroid for target in targets]), tensor(np.subtract(times, times[0]))
    size = float(np.median([target.size for target in targets]))

    # The functional Adam, since making the class imports PyTorch's compiler, which takes longer than the fit.
    free: list[Tensor] = [parameter for parameter in parameters.parameters() if parameter.requires_grad]
    means, squares = ([torch.zeros_like(parameter) for parameter in free] for _ in range(2))
    counts = [torch.zeros(()) for _ in free]
    for step in range(level.steps):
        rendered = render_silhouettes(meshes, to_rois @ parameters.projections(), level.side)
        rotations = parameters.rotations()
        loss = silhouette_loss(rendered, truth, config.weights).sum()
        loss += smoothness_loss(
            parameters.positions() + (rotations @ centroids[..., None])[..., 0], elapsed, size, config.weights
        )
        if config.rotations:
            loss += rotation_loss((rotations - rotations.mT)[:, [2, 0, 1], [1, 2, 0]] / 2, config.weights)
        gradients = list(torch.autograd.grad(loss, free, materialize_grads=True))
        with torch.no_grad():
            rate = level.learning_rate * (1 - step / level.steps) ** 1.5
            adam(free, gradients, means, squares, [], counts, lr=rate, **ADAM)

    with torch.no_grad():
        rendered = render_silhouettes(meshes, to_rois @ parameters.projections(), level.side) * truth.valid
        ious = rendered.minimum(truth.masks).sum((1, 2)) / rendered.maximum(truth.masks).sum((1, 2))
        return parameters.fit(ious)
