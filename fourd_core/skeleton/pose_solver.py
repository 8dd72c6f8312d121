"""Gauss-Newton over a span of frames at once, with priors on the joints' angles and on their change over time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Float
from scipy.linalg import solveh_banded

from fourd_core.skeleton.kinematics import ROOT_PARAMETERS, FramePose, Jacobian, NamedSkeleton, PoseSequence

SPAN, LOOK_AHEAD, PINNED = 48, 6, 2
"""Frames solved at once; those at its end that the next span solves again; and those at its start that stay fixed."""
ACCELERATION, SPEED = 45.0, 7.0
"""The standard deviations of an angle's changes per second, in units of its prior's own."""
ROOT_SIGMAS = (3.0, 3.0, 3.0, 0.2, 0.6, 0.2)
"""The same units for the root. Its translation is loose, since the subject frame moves with the bounding box."""
LIMIT_SIGMA, DAMPING, MAX_STEP = 0.03, 4.0, 0.6
CAUCHY_SCALE = 2.5

Errors = Float[np.ndarray, "*frame row"]
Times = Float[np.ndarray, " frame"]


class NormalEquations:
    """Block-banded: a frame is tied to the next two. Rows are weighted, and their errors are target minus value."""

    def __init__(self, frames: int, size: int) -> None:
        self.blocks, self.gradient = np.zeros((frames, size, 3 * size)), np.zeros((frames, size))
        """Each frame's rows of the matrix, from the diagonal block on."""
        self.size = size

    def add(self, frame: int | slice, jacobian: Jacobian, errors: Errors) -> None:
        self.blocks[frame, :, : self.size] += jacobian.mT @ jacobian
        self.gradient[frame] += np.vecmat(errors, jacobian)

    def add_to_all(self, jacobians: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> None:
        """Unweighted rows for every frame, along any further axes. `weights` broadcast against `errors`."""
        jacobians = np.multiply(jacobians, weights[..., None], dtype=np.float32).reshape(len(errors), -1, self.size)
        self.add(slice(None), jacobians, np.multiply(weights, errors, dtype=np.float32).reshape(len(errors), -1))

    def add_pair(self, frame: int, first: Jacobian, second: Jacobian, errors: Errors) -> None:
        """Rows that depend on this frame and the next."""
        self.add(frame, first, errors)
        self.add(frame + 1, second, errors)
        self.blocks[frame, :, self.size : 2 * self.size] += first.T @ second

    def add_stencil(self, coefficients: Sequence[np.ndarray], sigmas: np.ndarray, values: np.ndarray) -> None:
        """For each parameter, a weighted sum of its `values` in consecutive frames should be 0."""
        count, diagonal = len(values) - len(coefficients) + 1, np.arange(self.size)
        weights = [np.broadcast_to(each / sigmas, (count, self.size)) for each in coefficients]
        errors = -sum(weight * values[i : i + count] for i, weight in enumerate(weights))
        for i, weight in enumerate(weights):
            self.gradient[i : i + count] += weight * errors
            for j, other in enumerate(weights[i:]):
                self.blocks[i : i + count, diagonal, diagonal + j * self.size] += weight * other

    def solve(self) -> Float[np.ndarray, "frame parameter"]:
        rows = np.arange(self.size)[:, None]
        bands = self.blocks[:, rows, rows + np.arange(2 * self.size + 1)].reshape(self.gradient.size, -1)
        step = solveh_banded(bands.T[: len(bands)], self.gradient.ravel(), lower=True, check_finite=False)
        return step.reshape(self.gradient.shape)


DataTerms = Callable[[NormalEquations, FramePose], None]
"""Adds the rows that tie the frames' poses to what was observed."""


def robust_weights(errors: Float[np.ndarray, "*batch size"]) -> Float[np.ndarray, "*batch 1"]:
    """The root of Cauchy's weight, for errors in standard deviations."""
    return (1 + (errors**2).sum(axis=-1, keepdims=True) / CAUCHY_SCALE**2) ** -0.5


def solve_poses(
    skeleton: NamedSkeleton, poses: PoseSequence, times: Times, terms: DataTerms, iterations: int, pinned: int = 0
) -> PoseSequence:
    """The first `pinned` frames stay as they are."""
    for _ in range(iterations):
        values = poses.parameters()
        equations = NormalEquations(*values.shape)
        terms(equations, skeleton.posed(poses))
        _add_priors(equations, skeleton, values, times)
        damping = np.where(np.arange(len(poses)) < pinned, 1e7, DAMPING)[:, None]
        equations.add_stencil([damping], np.ones(1), np.zeros_like(values))
        poses = poses.stepped(equations.solve().clip(-MAX_STEP, MAX_STEP))
    return PoseSequence(poses.translations, poses.root_rotations, poses.angles.clip(*skeleton.prior.limits))


def spans(count: int) -> Iterator[tuple[slice, int]]:
    """Overlapping spans that cover a clip, each with the number of its frames that the one before has settled."""
    for start in range(0, max(count - LOOK_AHEAD - PINNED, 1), SPAN - LOOK_AHEAD - PINNED):
        yield slice(start, min(start + SPAN, count)), PINNED if start else 0


def _add_priors(equations: NormalEquations, skeleton: NamedSkeleton, values: np.ndarray, times: Times) -> None:
    prior, angles = skeleton.prior, values[:, ROOT_PARAMETERS:]
    sigmas = np.concatenate([ROOT_SIGMAS, prior.sigmas])

    def padded(array: np.ndarray) -> np.ndarray:
        return np.pad(array, ((0, 0), (ROOT_PARAMETERS, 0)))

    equations.add_stencil([padded(np.ones_like(angles))], sigmas, padded(angles - prior.means))
    excess = padded(angles - angles.clip(*prior.limits))
    equations.add_stencil([(excess != 0) / LIMIT_SIGMA], np.ones(1), excess)
    rates = 1 / np.diff(times).clip(1e-3)[:, None]
    if len(times) > 1:
        equations.add_stencil([-rates, rates], SPEED * sigmas, values)
    if len(times) > 2:
        before, after = rates[:-1], rates[1:]
        scale = 2 / (1 / before + 1 / after)
        equations.add_stencil([scale * before, -scale * (before + after), scale * after], ACCELERATION * sigmas, values)
