"""The ground's normal, from the costs that the picture's verticals and the subject's lowest points give to each."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float
from scipy.special import entr, softmax

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.crop import Image, Mask, scaled_size
from fourd_core.geometry.mesh import Matrix, Mesh, Points, Vector, normalise
from fourd_core.geometry.rotations import UP
from fourd_core.skeleton.vertical import Costs, directions, level_camera_costs, tangents

Supports = Float[np.ndarray, "frame point 3"]
"""For each frame, points among which are the subject's lowest."""

DOWNWARDS = -np.array([UP, *(orbit_rotation(a, e)[2] for a in range(0, 360, 45) for e in (45, 68))])
SUPPORT_DIRECTIONS = np.vstack([DOWNWARDS, -DOWNWARDS])
"""The directions of a mesh's support points, which include its lowest and highest point under any likely tilt."""
MAX_UNCERTAINTY = 12.0
"""In degrees. Up is assumed if its posterior's standard deviation is larger than this in any direction."""
MIN_INFORMATION = 0.4
"""In nats."""
HEIGHT_NOISE, DEPTH_NOISE = 0.02, 0.025
"""Of the lowest point: in subject sizes, and as a share of its distance."""
CONTACT_FRAMES, INDEPENDENT_CONTACTS = 24, 12
LINE_SIDE, MIN_LINE_LENGTH, MAX_LINES = 640, 0.04, 80
LINE_SIGMA, LINE_WEIGHT, MAX_LINE_EVIDENCE = 1.2, 25.0, 12.0
"""A vertical edge as long as the picture lowers the cost by the weight, and all edges together by at most the last."""


@dataclass(frozen=True)
class Ground:
    up: Vector
    """In the reference frame."""
    fitted: bool
    """False where its tilt is poorly known in some direction, in which the camera is assumed to be level."""

    @property
    def rotation(self) -> Matrix:
        """The reference frame's axes to the world's, in which +Y is up and the camera faces along -Z."""
        right, towards = tangents(self.up)
        return np.array([right, self.up, towards])


def support_points(mesh: Mesh) -> Points:
    return mesh.vertices[(SUPPORT_DIRECTIONS.astype(np.float32) @ mesh.vertices.T).argmax(axis=1)]


def find_ground(evidence: Iterable[Costs]) -> Ground:
    """The posterior's mean. Evidence that narrows it in no direction leaves the camera exactly level."""
    prior = level_camera_costs()
    posterior = softmax(-sum(evidence, prior))
    if (entr(softmax(-prior)) - entr(posterior)).sum() < MIN_INFORMATION:
        return Ground(UP, False)
    variance = np.linalg.eigvalsh(np.cov(directions().T, aweights=posterior, ddof=0))[-1]
    return Ground(normalise(posterior @ directions()), bool(variance < np.radians(MAX_UNCERTAINTY) ** 2))


def contact_costs(supports: Supports, cameras: Points, size: float) -> Costs:
    """How far each frame's lowest point is from one level. That may be far above it, in a jump, but not below.

    Errors of distance move a point along its line of sight, so they count for less where that is not level.
    """
    frames = np.unique(np.linspace(0, len(supports) - 1, CONTACT_FRAMES).round().astype(int))
    lowest = np.array([(directions() @ points.T).min(axis=1) for points in supports[frames]])
    distances = np.linalg.norm(supports[frames].mean(axis=1) - cameras[frames], axis=1, keepdims=True)
    # Without the bound, a ground seen from ever more steeply above would excuse every error.
    camera_heights = np.minimum(np.abs(cameras[frames] @ directions().T - lowest), 0.3 * distances)
    errors = (lowest - np.quantile(lowest, 0.35, axis=0)) / np.hypot(HEIGHT_NOISE * size, DEPTH_NOISE * camera_heights)
    costs = 2 * np.log1p(errors**2 / 3)
    return min(INDEPENDENT_CONTACTS, len(frames)) * np.where(errors > 0, costs.clip(max=2), costs).mean(axis=0)


def line_costs(lines: Points) -> Costs:
    """Edges that are vertical in the world lie in planes that contain up. Those of a texture agree on no direction."""
    lengths = np.linalg.norm(lines, axis=1)
    agreement = np.exp(-((directions() @ normalise(lines).T / np.radians(LINE_SIGMA)) ** 2) / 2) @ lengths
    evidence = LINE_WEIGHT * (agreement - 2 * np.quantile(agreement, 0.75)).clip(0)
    return -evidence * MAX_LINE_EVIDENCE / max(evidence.max(), MAX_LINE_EVIDENCE)


def find_lines(image: Image, mask: Mask, camera: Camera) -> Points:
    """The background's longest straight edges that could be vertical, as `Background.lines` but in the camera frame."""
    size = scaled_size(mask, LINE_SIDE)
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    subject = cv2.dilate(cv2.resize(mask * np.uint8(255), size), np.ones((11, 11), np.uint8))
    found = cv2.createLineSegmentDetector().detect(grey)[0]
    ends = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    columns, rows = ends.mean(axis=1).astype(int).clip(0, np.subtract(size, 1)).T
    across, down = np.abs(ends[:, 1] - ends[:, 0]).T / LINE_SIDE
    lengths = np.hypot(across, down)
    # The edge of a black bar is upright in the picture, however the camera was held.
    border = (across < 0.001) & (down > 0.5 * size[1] / LINE_SIDE)
    usable = np.flatnonzero((lengths > MIN_LINE_LENGTH) & (down > across) & (subject[rows, columns] == 0) & ~border)
    chosen = usable[np.argsort(-lengths[usable])[:MAX_LINES]]
    start, end = (camera.rays((ends[chosen, side] + 0.5) * np.divide(mask.shape[::-1], size)) for side in (0, 1))
    return normalise(np.cross(start, end)) * lengths[chosen, None]
