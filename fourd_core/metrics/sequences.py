"""Scores for a predicted sequence of surface samples against the true one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Points

THRESHOLD = 0.02
OCCUPANCY_CELLS = 32
FLICKER_POINTS = 1500


@dataclass(frozen=True)
class Scores:
    cd: float
    f_score: float
    precision: float
    recall: float
    delta_cd: float
    occupancy_kl: float


def score(predicted: Sequence[Points], truth: Sequence[Points]) -> Scores:
    """The two temporal scores are 0 for a single frame."""
    ours, theirs = ([_tree(points) for points in sequence] for sequence in (predicted, truth))
    frames = []
    for a, b in zip(ours, theirs, strict=True):
        there, back = _distances(a, b)
        precision, recall = np.mean(there <= THRESHOLD), np.mean(back <= THRESHOLD)
        f_score = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        frames.append(((there.mean() + back.mean()) / 2, f_score, precision, recall))
    cd, f_score, precision, recall = np.array(frames).mean(axis=0).tolist()

    everything = np.concatenate([*predicted, *truth])
    box = everything.min(axis=0), everything.max(axis=0)
    delta_cd = _mean_gap(
        *([np.mean([d.mean() for d in _distances(*pair)]) for pair in pairwise(s)] for s in (ours, theirs))
    )
    occupancy_kl = _mean_gap(_occupancy_changes(predicted, *box), _occupancy_changes(truth, *box))
    return Scores(cd, f_score, precision, recall, delta_cd, occupancy_kl)


def flicker(frames: Iterable[Points]) -> float | None:
    """How far a surface strays from half way between its neighbours in time; None for under three frames.

    It needs no truth. Steady motion cancels out; a limb that turns back does not, so compare it on one clip only.
    """
    strays = []
    for (before, now), (_, after) in pairwise(pairwise(map(_tree, frames))):
        points = now.data[:: len(now.data) // FLICKER_POINTS + 1]
        midway = (before.data[before.query(points)[1]] + after.data[after.query(points)[1]]) / 2
        strays.append(np.linalg.norm(points - midway, axis=1).mean())
    return float(np.mean(strays)) if strays else None


def _tree(points: Points) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def _distances(a: KDTree, b: KDTree) -> tuple[Float[np.ndarray, " point"], Float[np.ndarray, " point"]]:
    return b.query(a.data[a.indices])[0], a.query(b.data[b.indices])[0]


def _occupancy_changes(sequence: Sequence[Points], low: np.ndarray, high: np.ndarray) -> list[float]:
    def occupancy(points: Points) -> np.ndarray:
        counts = np.histogramdd(points, OCCUPANCY_CELLS, list(zip(low, high, strict=True)))[0] + 1e-8
        return counts / counts.sum()

    return [float(np.sum(new * np.log(new / old))) for old, new in pairwise(map(occupancy, sequence))]


def _mean_gap(ours: Sequence[float], theirs: Sequence[float]) -> float:
    return float(np.abs(np.subtract(ours, theirs)).mean()) if ours else 0.0
