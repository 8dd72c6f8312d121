"""Sampling two mesh sequences, and fitting the prediction to the truth before they are scored."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from skimage.transform import SimilarityTransform

from fourd_core.geometry.mesh import Matrix, Mesh, subject_scale
from fourd_core.settings import Alignment

Clouds = Float[np.ndarray, "frame point 3"]

ICP_FRAMES = 6


@dataclass(frozen=True)
class Sampled:
    points: Clouds
    bounds: Float[np.ndarray, "frame 2 3"]
    """Of the meshes, since samples miss their tips."""


def sampled(meshes: Iterable[Mesh], count: int, seed: int) -> Sampled:
    """`count` points on each mesh, drawn independently."""
    rng = np.random.default_rng(seed)
    points, bounds = zip(*((mesh.sample(count, rng), mesh.bounds) for mesh in meshes), strict=True)
    return Sampled(np.array(points, float), np.array(bounds, float))


@dataclass(frozen=True)
class Move:
    """One turn and scale for a clip, and a shift for each frame."""

    linear: Matrix
    shifts: Float[np.ndarray, "frame 3"]

    def __call__(self, clouds: Clouds) -> Clouds:
        return clouds @ self.linear.T + self.shifts[:, None]


def aligned(predicted: Sampled, truth: Sampled, alignment: Alignment) -> tuple[Clouds, Clouds]:
    ours, theirs = moves(predicted, truth, alignment)
    return ours(predicted.points), theirs(truth.points)


def moves(predicted: Sampled, truth: Sampled, alignment: Alignment) -> tuple[Move, Move]:
    """What takes the prediction, and the truth, to where they are scored."""
    still, scale = np.zeros((len(truth.points), 3)), subject_scale(truth.bounds)
    if alignment == "none":
        return Move(np.eye(3), still), Move(np.eye(3), still)
    if alignment == "icp":
        matrix = _icp(predicted.points, truth.points * scale)
        return Move(matrix[:3, :3], still + matrix[:3, 3]), Move(np.eye(3) * scale, still)

    target = Move(np.eye(3) * scale, -scale * truth.bounds.mean(axis=1))
    ours, theirs = (np.diff(sequence.bounds, axis=1)[..., :2].sum() for sequence in (predicted, truth))
    matching = scale * theirs / ours
    shifts = -matching * predicted.bounds.mean(axis=1)
    shifts[:, 2] = (target(truth.points) - matching * predicted.points)[..., 2].mean(axis=1)
    return Move(np.eye(3) * matching, shifts), target


def _icp(predicted: Clouds, truth: Clouds) -> Float[np.ndarray, "4 4"]:
    """One similarity transform for the clip. Tools disagree on their axes, so all 24 turns of a cube are tried."""
    centres = [clouds.mean(axis=(0, 1)) for clouds in (predicted, truth)]
    scale = (truth - centres[1]).std() / (predicted - centres[0]).std()
    frames = np.unique(np.linspace(0, len(truth) - 1, ICP_FRAMES).astype(int))

    def refined(matrix: np.ndarray, points: int, rounds: int) -> tuple[float, np.ndarray]:
        ours, theirs = predicted[frames, :points], truth[frames, :points]
        trees = [KDTree(cloud) for cloud in theirs]
        for _ in range(rounds):
            sources, targets, gaps = [], [], []
            for cloud, tree in zip(ours, trees, strict=True):
                moved = cloud @ matrix[:3, :3].T + matrix[:3, 3]
                (there, nearest), (back, nearest_back) = tree.query(moved), KDTree(moved).query(tree.data)
                # Matching both ways keeps the prediction from shrinking into the truth.
                sources += [cloud, cloud[nearest_back]]
                targets += [tree.data[nearest], tree.data]
                gaps += [there.mean(), back.mean()]
            matrix = SimilarityTransform.from_estimate(np.concatenate(sources), np.concatenate(targets)).params
        return float(np.mean(gaps)), matrix

    turns = Rotation.create_group("O").as_matrix() * scale
    starts = [np.column_stack([turn, centres[1] - turn @ centres[0]]) for turn in turns]
    _, best = min((refined(start, 300, 12) for start in starts), key=lambda result: result[0])
    return refined(best, 3000, 25)[1]
