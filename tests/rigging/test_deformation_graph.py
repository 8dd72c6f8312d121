import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from fourd_core.rigging.generic.correspondences import sinkhorn
from fourd_core.rigging.generic.deformation_graph import (
    DAMPING,
    DeformationGraph,
    GraphEdges,
    Residual,
    SkinnedPoints,
    rigid_fits,
)

NODES = 5


def random_pose(rng):
    return np.dstack([Rotation.random(NODES, rng).as_matrix(), rng.normal(size=(NODES, 3))])


def perturbed(deformation, pose, change):
    centres = np.einsum("prc,pc->pr", pose[..., :3], deformation.centres) + pose[..., 3]
    rotations = Rotation.from_rotvec(change.reshape(-1, 6)[:, :3]).as_matrix() @ pose[..., :3]
    return np.dstack(
        [rotations, centres + change.reshape(-1, 6)[:, 3:] - np.einsum("prc,pc->pr", rotations, deformation.centres)]
    )


def test_the_step_is_gauss_newtons_by_finite_differences(rng):
    skinned = SkinnedPoints.from_dense_weights(rng.normal(size=(40, 3)), rng.random((40, NODES)))
    edges = GraphEdges(np.array([[0, 1], [3, 1], [2, 4]]), rng.normal(size=(3, 3)), rng.random(3))
    deformation, roots = (
        DeformationGraph(skinned, None, None, rng.normal(size=(NODES, 3)), edges),
        rng.normal(size=(40, 3, 3)),
    )
    pose, terms = (
        random_pose(rng),
        [Residual(skinned, rng.normal(size=(40, 3)), roots @ roots.mT), edges.regulariser(stiffness_scale=99)],
    )

    def residuals(change):
        errors = [
            (residual.skinned.deform(perturbed(deformation, pose, change)) - residual.targets)[:, None]
            for residual in terms
        ]
        return np.concatenate([g @ np.linalg.cholesky(p.stiffness) for g, p in zip(errors, terms, strict=True)]).ravel()

    jacobian = np.column_stack([(residuals(h) - residuals(-h)) / 2e-6 for h in 1e-6 * np.eye(6 * NODES)])
    hessian = jacobian.T @ jacobian + np.diag(np.tile(DAMPING, NODES))
    change = np.linalg.solve(hessian, -jacobian.T @ residuals(np.zeros(6 * NODES)))
    assert deformation.gauss_newton_step(pose, terms) == pytest.approx(perturbed(deformation, pose, change), abs=1e-5)


@given(arrays(float, st.tuples(st.just(6), st.integers(1, 8)), elements=st.floats(0, 1)))
def test_any_weights_become_at_most_four_that_sum_to_one(weights):
    skinned = SkinnedPoints.from_dense_weights(np.zeros((6, 3)), weights)
    assert skinned.weights.shape == (6, 4)
    assert skinned.weights.min() >= 0
    assert skinned.dense_weights(weights.shape[1]).sum(axis=1) == pytest.approx(1)


def test_rigid_parts_are_recovered_exactly(rng):
    pose, weights = random_pose(rng), np.eye(NODES).repeat(6, axis=0)
    skinned = SkinnedPoints.from_dense_weights(rng.normal(size=(len(weights), 3)), weights)
    assert rigid_fits(weights, skinned.points, skinned.deform(pose)[None])[0] == pytest.approx(pose, abs=1e-6)


def test_optimal_transport_keeps_two_legs_apart_where_nearest_neighbours_would_merge_them():
    legs, moved = (np.array([[x, y, 0] for x in xs for y in (0, 0.1)], np.float32) for xs in ((0, 0.1), (0.08, 0.2)))
    transported, _ = sinkhorn(legs, moved, moved, blur=0.06, iterations=60)
    assert transported[:, 0] == pytest.approx([0.08, 0.08, 0.2, 0.2], abs=0.04)
