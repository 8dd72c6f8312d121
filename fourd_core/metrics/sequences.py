"""Scores for a predicted sequence of surface samples against the true one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import islice, pairwise, tee

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fourd_core.geometry.mesh import Points, normalise, subject_scale
from fourd_core.metrics.pointnet import shipped_pointnet
from fourd_core.runtime.threads import thread_map

THRESHOLD = 0.02
OCCUPANCY_CELLS = 32
FLICKER_POINTS = 1500
FLOOR_FRAMES = 4
SCORE_NAMES = ("CD", "F-score", "Precision", "Recall", "ΔCD", "Occupancy KL", "Feature cosine", "Feature DTW")
HIGHER_IS_BETTER = ("F-score", "Precision", "Recall", "Feature cosine")

Series = Float[np.ndarray, " frame"]
FrameFeatures = Float[np.ndarray, "frame feature"]


@dataclass(frozen=True)
class Scores:
    cd: float
    f_score: float
    precision: float
    recall: float
    delta_cd: float
    occupancy_kl: float
    feature_cosine: float = math.nan
    feature_dtw: float = math.nan
    feature_weights: str = ""
    """Names the encoder behind the two feature scores. They compare only under the same name."""
    cd_3d: float | None = None
    cd_4d: float | None = None
    cd_m: float | None = None
    """ActionBench's three distances. The last needs each sequence to be one mesh that moves, or tracked points."""
    sampling_floor: float | None = None
    """The CD that a perfect prediction would have, since the two sides are sampled independently."""

    def named(self) -> dict[str, float]:
        """The eight scores, under the names that people read."""
        return dict(zip(SCORE_NAMES, astuple(self), strict=False))


@dataclass(frozen=True)
class SequenceComparison:
    """The scores, and the per-frame values that they average."""

    scores: Scores
    cd: Series
    f_score: Series
    changes: tuple[Series, Series]
    """CD from each frame to the next, in the prediction and in the truth."""
    feature_gaps: Series


def compare(predicted: Sequence[Points], truth: Sequence[Points]) -> SequenceComparison:
    """ΔCD and occupancy KL are 0 for a single frame."""
    predicted_trees, true_trees = ([point_tree(points) for points in sequence] for sequence in (predicted, truth))
    frames = np.array([_frame_scores(*_distances(a, b)) for a, b in zip(predicted_trees, true_trees, strict=True)])
    cd, f_score, precision, recall = frames.mean(axis=0).tolist()
    changes = _changes(predicted_trees), _changes(true_trees)

    everything = np.concatenate([*predicted, *truth])
    box = everything.min(axis=0), everything.max(axis=0)
    occupancy_kl = _mean_absolute_difference(_occupancy_changes(predicted, *box), _occupancy_changes(truth, *box))

    a, b = _features(predicted, truth)
    cosine = float(normalise(a.mean(axis=0)) @ normalise(b.mean(axis=0)))
    geometric = cd, f_score, precision, recall, _mean_absolute_difference(*changes), occupancy_kl
    scores = Scores(*geometric, cosine, dtw_distance(a, b), shipped_pointnet()[1])
    return SequenceComparison(scores, frames[:, 0], frames[:, 1], changes, np.linalg.norm(a - b, axis=1))


def chamfer(a: Points, b: Points) -> float:
    return float(_changes([point_tree(a), point_tree(b)])[0])


def sampling_floor(truth: Sequence[Points]) -> float:
    """The CD between `truth` and as many other random samples of its surfaces, judged from a few frames.

    A sample is as far from the nearest other as any point of the surface is. A point cloud may have fewer distinct
    points than the prediction has samples, and that distance falls with the root of their number.
    """

    def floor(samples: Points) -> float:
        distinct = np.unique(samples, axis=0)
        spacing = point_tree(distinct).query(distinct, k=2)[0][:, 1].mean()
        return spacing * (1 + math.sqrt(len(distinct) / len(samples))) / 2

    return float(np.mean([floor(samples) for samples in truth[:: math.ceil(len(truth) / FLOOR_FRAMES)]]))


def dtw_distance(a: FrameFeatures, b: FrameFeatures) -> float:
    """Dynamic time warping: the least summed distance over the monotonic alignments of the two sequences."""
    totals = np.full(len(b), np.inf)
    for row, features in enumerate(a):
        costs = cdist(features[None], b)[0]
        entering = costs + np.minimum(totals, np.append(np.inf if row else 0, totals[:-1]))
        along = np.cumsum(costs)  # A path enters the row at some column, and pays for each one from there on.
        totals = along + np.minimum.accumulate(entering - along)
    return float(totals[-1])


def flicker(frames: Iterable[Points]) -> float | None:
    """The mean distance of a surface from the midpoint of its neighbours in time; None for under three frames.

    It needs no ground truth. Constant velocity scores 0, but real acceleration counts, so compare it on one clip only.
    """
    means = [deviations.mean() for _, deviations in flicker_samples(frames)]
    return float(np.mean(means)) if means else None


def flicker_samples(frames: Iterable[Points]) -> Iterator[tuple[Points, Float[np.ndarray, " point"]]]:
    """Some points of each frame but the first and the last, and the distances that `flicker` averages there."""

    def sample(before: KDTree, now: KDTree, after: KDTree) -> tuple[Points, Float[np.ndarray, " point"]]:
        points = now.data[:: len(now.data) // FLICKER_POINTS + 1]
        midway = (before.data[before.query(points)[1]] + after.data[after.query(points)[1]]) / 2
        return points, np.linalg.norm(points - midway, axis=1)

    before, now, after = tee(map(point_tree, frames), 3)
    return thread_map(sample, before, islice(now, 1, None), islice(after, 2, None))


def point_tree(points: Points) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def _distances(a: KDTree, b: KDTree) -> tuple[Float[np.ndarray, " point"], Float[np.ndarray, " point"]]:
    return b.query(a.data[a.indices])[0], a.query(b.data[b.indices])[0]


def _frame_scores(forward: np.ndarray, backward: np.ndarray) -> tuple[float, float, float, float]:
    precision, recall = float(np.mean(forward <= THRESHOLD)), float(np.mean(backward <= THRESHOLD))
    f_score = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return (forward.mean() + backward.mean()) / 2, f_score, precision, recall


def _changes(frames: Sequence[KDTree]) -> Series:
    return np.array([np.mean([direction.mean() for direction in _distances(*pair)]) for pair in pairwise(frames)])


def _features(predicted: Sequence[Points], truth: Sequence[Points]) -> tuple[FrameFeatures, FrameFeatures]:
    """The encoder was trained at one scale, so both sequences get the transform that fits the truth to [-1, 1]³."""
    bounds = np.array([[points.min(axis=0), points.max(axis=0)] for points in truth])
    centres, scale, (encoder, _) = bounds.mean(axis=1), subject_scale(bounds), shipped_pointnet()
    a, b = (
        encoder.extract_features([(points - centre) * scale for points, centre in zip(frames, centres, strict=True)])
        for frames in (predicted, truth)
    )
    return a, b


def _occupancy_changes(sequence: Sequence[Points], low: np.ndarray, high: np.ndarray) -> Series:
    def occupancy(points: Points) -> np.ndarray:
        counts = np.histogramdd(points, OCCUPANCY_CELLS, list(zip(low, high, strict=True)))[0] + 1e-8
        return counts / counts.sum()

    return np.array([np.sum(new * np.log(new / old)) for old, new in pairwise(map(occupancy, sequence))])


def _mean_absolute_difference(predicted_values: Series, true_values: Series) -> float:
    return float(np.abs(predicted_values - true_values).mean()) if len(predicted_values) else 0.0
