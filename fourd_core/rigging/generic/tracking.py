"""Non-rigid tracking of the deformation graph through the clip, forwards and backwards from the keyframe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, tee

import numpy as np
from jaxtyping import Int

from fourd_core.geometry.mesh import Points
from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.generic.correspondences import COARSE, SurfacePoints, icp_residual, transport_residual
from fourd_core.rigging.generic.deformation_graph import (
    DeformationGraph,
    NodeTransforms,
    NodeTransformSequence,
    Residual,
)
from fourd_core.rigging.image_terms import OpticalFlowTerm, SilhouetteTerm
from fourd_core.rigging.observation import Observation, ObservationReader
from fourd_core.runtime.threads import thread_map

BLURS = np.geomspace(0.22, 0.035, 7)
"""Sinkhorn's blur in each coarse-to-fine iteration. The subject is 2 units long."""
STIFFNESS_SCHEDULE = np.geomspace(4, 1, len(BLURS))
"""The regulariser starts stiffer, so that a limb swings as a whole before it bends."""
ICP_ITERATIONS = 3
REST_BEND_SHARE = 0.3
"""The regulariser's rest state is this fraction of the previous frame's bend."""
MOMENTUM = 0.9
"""The fraction of its velocity that a point keeps. It carries an occluded leg past the one in front."""
MOMENTUM_WEIGHT = 0.1
"""The weight of momentum in the initial guess, relative to the optical flow."""
FLOW_CAUCHY_SCALE = 0.02
REINITIALISE_IOU, REINITIALISE_ENERGY_RATIO = 0.8, 0.6
"""Below this IoU, registration also restarts from the rest pose. The restart must cut the energy to this fraction to be
kept, since it may swap the legs."""


class FrameTerms:
    """The parts of a frame's terms that do not depend on the pose, so threads can prepare them ahead of the tracker."""

    def __init__(self, previous: Observation, observation: Observation) -> None:
        self.observation, self.translation = observation, observation.mesh.centroid() - previous.mesh.centroid()
        self.samples = SurfacePoints.from_mesh(observation.mesh, observation)
        self.silhouette, self.flow = SilhouetteTerm(observation), OpticalFlowTerm(previous, observation)


@dataclass(frozen=True)
class TrackerState:
    pose: NodeTransforms
    velocities: Points | float = 0.0
    """Of the coarse samples, relative to their mean, in the image plane, per frame."""


def track(
    deformation: DeformationGraph,
    observations: ObservationReader,
    frames: Int[np.ndarray, " frame"],
    keyframe: int,
    progress: Progress,
) -> NodeTransformSequence:
    """A pose for each observation. `frames` are their indices in the clip, which skip frames with no subject."""
    poses = np.tile(deformation.rest.astype(np.float32), (len(frames), 1, 1, 1))
    samples = SurfacePoints.from_mesh(deformation.mesh(), observations(keyframe))

    def track_along(positions: Sequence[int]) -> Iterator[None]:
        state = TrackerState(deformation.rest)
        previous, current = tee(map(observations, positions))
        frame_terms = thread_map(FrameTerms, previous, islice(current, 1, None))
        for (last, position), terms in zip(pairwise(positions), frame_terms, strict=True):
            state = state if abs(frames[position] - frames[last]) == 1 else TrackerState(state.pose)
            state = _track_frame(deformation, samples, state, terms)
            poses[position] = state.pose
            yield

    both = chain(track_along(range(keyframe, len(frames))), track_along(range(keyframe, -1, -1)))
    for _ in with_progress(both, "Tracking the mesh", len(frames) - 1, progress):
        pass
    return poses


def _track_frame(
    deformation: DeformationGraph, samples: SurfacePoints, last: TrackerState, terms: FrameTerms
) -> TrackerState:
    observation, skinned = terms.observation, deformation.skin[samples.vertices[:COARSE]]
    regulariser = deformation.edges.regulariser(REST_BEND_SHARE * last.pose)
    flow = terms.flow.residual(deformation, deformation.skin[samples.vertices], last.pose)
    pose = _translate(last.pose, terms.translation)
    momentum = Residual.isotropic(skinned, skinned.deform(pose) + MOMENTUM * last.velocities, MOMENTUM_WEIGHT)
    for _ in range(2):
        pose = deformation.gauss_newton_step(pose, [regulariser, flow, momentum])

    pose, energy = _register(deformation, samples, terms, pose, regulariser, flow)
    if observation.iou(deformation.mesh(pose)) < REINITIALISE_IOU:
        rest = _translate(deformation.rest, observation.mesh.centroid() - deformation.mesh().centroid())
        restarted, restarted_energy = _register(
            deformation, samples, terms, rest, deformation.edges.regulariser(), flow.scaled(0)
        )
        if restarted_energy < REINITIALISE_ENERGY_RATIO * energy:
            return TrackerState(restarted)
    displacements = skinned.deform(pose) - skinned.deform(last.pose)
    return TrackerState(pose, (displacements - displacements.mean(axis=0)) @ observation.depth_scaling(0))


def _register(
    deformation: DeformationGraph,
    samples: SurfacePoints,
    terms: FrameTerms,
    pose: NodeTransforms,
    regulariser: Residual,
    flow: Residual,
) -> tuple[NodeTransforms, float]:
    """Coarse-to-fine registration to the frame: optimal transport, then ICP. Returns the pose and its final energy."""
    skin, observation, target, silhouette = deformation.skin, terms.observation, terms.samples, terms.silhouette
    coarse_source, coarse_target = samples.first(COARSE), target.first(COARSE)
    for blur, stiffness in zip(BLURS, STIFFNESS_SCHEDULE, strict=True):
        matches = transport_residual(skin, coarse_source.posed(skin, pose), coarse_target, observation, blur)
        pose = deformation.gauss_newton_step(
            pose, [regulariser.scaled(stiffness), matches, flow.cauchy_weighted(pose, FLOW_CAUCHY_SCALE)]
        )
    for _ in range(ICP_ITERATIONS):
        residuals = [
            regulariser,
            icp_residual(skin, samples.posed(skin, pose), target, observation),
            silhouette.residual(deformation, pose),
        ]
        pose = deformation.gauss_newton_step(pose, [*residuals, flow.cauchy_weighted(pose, FLOW_CAUCHY_SCALE)])
    return pose, float(sum(residual.energies(pose).sum() for residual in residuals))


def _translate(pose: NodeTransforms, translation: np.ndarray) -> NodeTransforms:
    return pose + np.column_stack([np.zeros((3, 3)), translation])
