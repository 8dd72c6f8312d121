"""Sparse, robust least squares over points in space."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import spsolve

from fourd_core.geometry.mesh import Points, normalise

ITERATIONS = 4


@dataclass(frozen=True)
class Term:
    """The residuals are `whitening` times (`coefficients` times the unknown points, less `targets`)."""

    coefficients: sparse.sparray
    whitening: Float[np.ndarray, "*row 3 3"]
    targets: Points | float = 0.0
    robust: bool = False


def whitening_about(rays: Points, across: float, along: Float[np.ndarray, " row"]) -> Float[np.ndarray, "row 3 3"]:
    """Whitening for errors with one sigma across each ray and another along it."""
    onto = normalise(rays)[:, :, None] * normalise(rays)[:, None]
    return (np.eye(3) - onto) / across + onto / along[:, None, None]


def solve_points(terms: list[Term]) -> Points:
    """Iteratively reweighted, with a Cauchy loss on the robust terms."""
    sizes = [term.coefficients.shape[0] for term in terms]
    blocks = np.concatenate([np.broadcast_to(t.whitening, (n, 3, 3)) for t, n in zip(terms, sizes, strict=True)])
    targets = np.concatenate([np.broadcast_to(t.targets, (n, 3)) for t, n in zip(terms, sizes, strict=True)])
    whitening = sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1)))
    matrix = (whitening @ sparse.kron(sparse.vstack([term.coefficients for term in terms]), np.eye(3))).tocsr()
    values, robust = whitening @ targets.ravel(), np.repeat([term.robust for term in terms], sizes)
    weights = np.ones(len(blocks))
    for _ in range(ITERATIONS if robust.any() else 1):
        weighted = matrix.T @ sparse.diags_array(weights.repeat(3))
        solution = spsolve((weighted @ matrix).tocsc(), weighted @ values)
        weights = 1 / (1 + robust * ((matrix @ solution - values).reshape(-1, 3) ** 2).sum(axis=1) / 4)
    return solution.reshape(-1, 3)
