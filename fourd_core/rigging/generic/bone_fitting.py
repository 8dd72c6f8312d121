"""Fitting the bones' poses in every frame to the tracked deformation graph and to the masks."""

import numpy as np
from jaxtyping import Float

from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.generic.deformation_graph import (
    DeformationGraph,
    NodeTransforms,
    NodeTransformSequence,
    Residual,
    rigid_fits,
)
from fourd_core.rigging.image_terms import SilhouetteTerm
from fourd_core.rigging.observation import ObservationReader
from fourd_core.rigging.template import evenly_spaced
from fourd_core.runtime.threads import thread_map

SAMPLE_POINTS = 800
SMOOTHING_SECONDS = 0.1
"""The standard deviation of the Gaussian that smooths depth over time. Motion in the image plane is not smoothed."""
DATA_WEIGHT = 0.6
JOINT_STIFFNESS = 2.0
"""The stiffness of the joints between bones, relative to the deformation graph's edges."""
ITERATIONS = 4


def fit_bones(
    bones: DeformationGraph,
    graph: DeformationGraph,
    graph_poses: NodeTransformSequence,
    observations: ObservationReader,
    times: Float[np.ndarray, " frame"],
    progress: Progress,
) -> NodeTransformSequence:
    chosen = np.array(evenly_spaced(len(bones.labels), SAMPLE_POINTS))
    skinned, markers = bones.skin[chosen], graph.skin[chosen]
    regulariser = bones.edges.regulariser(stiffness_scale=JOINT_STIFFNESS)
    skin_weights = skinned.dense_weights(len(bones.centres)) + 1e-9

    def fit_frame(frame: int) -> NodeTransforms:
        observation, time = observations(frame), times[frame]
        window = slice(*times.searchsorted([time - 3 * SMOOTHING_SECONDS, time + 3 * SMOOTHING_SECONDS]))
        weights = np.exp(-(((times[window] - time) / SMOOTHING_SECONDS) ** 2) / 2)
        targets = markers.deform(graph_poses[frame])
        smoothing = markers.deform(np.average(graph_poses[window], axis=0, weights=weights)) - targets
        targets += (smoothing - smoothing.mean(axis=0)) @ (np.eye(3) - observation.depth_scaling(0))

        data_term, silhouette = Residual.isotropic(skinned, targets, DATA_WEIGHT), SilhouetteTerm(observation)
        pose = bones.gauss_newton_step(
            rigid_fits(skin_weights, skinned.points, targets[None])[0], [regulariser, data_term]
        )
        for _ in range(ITERATIONS):
            pose = bones.gauss_newton_step(pose, [regulariser, data_term, silhouette.residual(bones, pose)])
        return pose.astype(np.float32)

    return np.array(
        list(with_progress(thread_map(fit_frame, range(len(times))), "Posing the skeleton", len(times), progress))
    )
