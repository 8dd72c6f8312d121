"""A fast virtual Kinect. It skins points of a body's surface, not its mesh, and keeps the nearest in each pixel."""

from dataclasses import dataclass

import numba
import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from fourd_core.actions.model.preprocessing import PointFrames
from fourd_core.geometry.farthest_points import farthest_points
from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.bodies.people import Person

SURFACE_POINTS = 6000
PIXEL, IMAGE_SIDE = 0.025, 128
"""A pixel's width at the subject, in metres, and the pixels along the image's side."""
CAMERA_TARGET = (0, 0.95, 0)
TRUNK = np.isin(HUMAN.joints, ("Hips", "Spine", "Spine1", "Spine2", "LeftUpLeg", "RightUpLeg"))


@dataclass(frozen=True)
class BodySurface:
    """Evenly spread points of a person in the T-pose, in metres, each bound to two joints."""

    points: Points
    normals: Points
    influences: Int[np.ndarray, "point 2"]
    weights: Float[np.ndarray, "point 2"]
    joints: Points

    @classmethod
    def of(cls, person: Person) -> "BodySurface":
        faces, barycentrics = person.mesh.sample_barycentric(3 * SURFACE_POINTS, np.random.default_rng(0))
        points = person.mesh.points_at(faces, barycentrics)
        kept = farthest_points(torch.from_numpy(points).float()[None], SURFACE_POINTS)[0].numpy()
        corners, shares = person.mesh.faces[faces[kept]], barycentrics[kept, :, None]
        normals, weights = ((values[corners] * shares).sum(axis=1) for values in (person.normals, person.weights))
        influences = np.argsort(-weights, axis=1)[:, :2]
        weights = np.take_along_axis(weights, influences, axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        return cls(points[kept], normalise(normals), influences, weights, person.joints)


@dataclass(frozen=True)
class Sensor:
    """Lengths are in metres. The defaults are a camera with no faults, in front of the person."""

    rotation: Rotation
    """Of the person about the camera's target."""
    distance: float = 2.8
    noise: float = 0.0
    quantisation: float = 1e-4
    grazing: float = 0.0
    """A surface gives no depth if the cosine between its normal and the ray is under this."""
    floor_margin: float = -1.0
    """What is lower than this was removed with the floor."""

    def view(self, points: Float[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point 3"]:
        return (points - CAMERA_TARGET) @ self.rotation.as_matrix().T


def random_sensor(rng: np.random.Generator) -> Sensor:
    yaw = rng.uniform(-60, 60) if rng.random() < 0.2 else rng.normal(0, 12)
    return Sensor(
        Rotation.from_euler("yx", (yaw, rng.normal(3, 6)), degrees=True),
        distance=rng.uniform(2, 3.5),
        noise=rng.uniform(0.002, 0.012) if rng.random() < 0.85 else rng.uniform(0.012, 0.045),
        quantisation=rng.uniform(0.004, 0.03),
        grazing=rng.uniform(0, 0.25),
        floor_margin=rng.uniform(-0.12, 0.15),
    )


def random_appearance(body: BodySurface, rng: np.random.Generator) -> BodySurface:
    """Stouter, as loose clothes and a Kinect's blurred edges make people, and with holes, as hair and dark cloth do."""
    in_trunk = TRUNK[body.influences[:, :1]] * body.weights[:, :1] + TRUNK[body.influences[:, 1:]] * body.weights[:, 1:]
    girth = rng.uniform(-0.004, 0.02) + in_trunk * rng.exponential(0.015)
    kept = np.ones(len(body.points), bool)
    for centre in body.points[rng.integers(len(kept), size=rng.poisson(1))]:
        kept &= np.vecdot(body.points - centre, body.points - centre) > rng.uniform(0.03, 0.11) ** 2
    points = body.points + girth * body.normals
    return BodySurface(points[kept], body.normals[kept], body.influences[kept], body.weights[kept], body.joints)


def scan(
    body: BodySurface,
    rotations: JointRotations,
    positions: JointPositions,
    sensor: Sensor,
    count: int,
    rng: np.random.Generator,
) -> PointFrames:
    """`count` of each frame's pixels, as points in the sensor's view. They repeat if there are too few."""
    view = sensor.rotation.as_matrix()
    translations = sensor.view(positions - np.matvec(rotations, body.joints)) - (0, 0, sensor.distance)
    transforms = np.concatenate([view @ rotations, translations[..., None]], axis=-1).astype(np.float32)
    floor = np.append(view[:, 1], CAMERA_TARGET[1] + view[2, 1] * sensor.distance - sensor.floor_margin)
    surface = np.column_stack([body.points, body.normals, body.weights]).astype(np.float32)
    focal = sensor.distance / PIXEL
    pixels, counts = _nearest_points(surface, body.influences, transforms, focal, floor, sensor.grazing)
    points = np.array([own[np.resize(rng.permutation(n), count)] for own, n in zip(pixels, counts, strict=True)])
    depths = points[..., 2:] + sensor.noise * rng.standard_normal((len(points), count, 1), np.float32)
    points *= (depths / sensor.quantisation).round() * sensor.quantisation / points[..., 2:]
    return points + np.array([0, 0, sensor.distance], np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _nearest_points(
    surface: np.ndarray, influences: np.ndarray, transforms: np.ndarray, focal: float, floor: np.ndarray, grazing: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the nearest point that faces the camera in each covered pixel, and how many there are."""
    found, counts = np.empty((len(transforms), len(surface), 3), np.float32), np.zeros(len(transforms), np.int64)
    slots = np.empty(IMAGE_SIDE**2, np.int16)
    for frame in range(len(transforms)):
        own, t, slots[:] = found[frame], transforms[frame], -1
        for i in range(len(surface)):
            a, b, first, second = influences[i, 0], influences[i, 1], surface[i, 6], surface[i, 7]
            if t[a, 2, 0] * surface[i, 3] + t[a, 2, 1] * surface[i, 4] + t[a, 2, 2] * surface[i, 5] < grazing:
                continue
            x, y, z = (
                first * _coordinate(t, a, 0, surface, i) + second * _coordinate(t, b, 0, surface, i),
                first * _coordinate(t, a, 1, surface, i) + second * _coordinate(t, b, 1, surface, i),
                first * _coordinate(t, a, 2, surface, i) + second * _coordinate(t, b, 2, surface, i),
            )
            column, row = int(IMAGE_SIDE / 2 - x * focal / z), int(IMAGE_SIDE / 2 - y * focal / z)
            above_floor = floor[0] * x + floor[1] * y + floor[2] * z + floor[3] > 0
            if not (above_floor and 0 <= column < IMAGE_SIDE and 0 <= row < IMAGE_SIDE):
                continue
            slot = slots[row * IMAGE_SIDE + column]
            if slot < 0:
                slot = slots[row * IMAGE_SIDE + column] = counts[frame]
                counts[frame] += 1
            elif z <= own[slot, 2]:
                continue
            own[slot, 0], own[slot, 1], own[slot, 2] = x, y, z
    return found, counts


@numba.njit(inline="always")
def _coordinate(transforms: np.ndarray, joint: int, axis: int, points: np.ndarray, i: int) -> float:
    m = transforms
    return (
        m[joint, axis, 0] * points[i, 0]
        + m[joint, axis, 1] * points[i, 1]
        + m[joint, axis, 2] * points[i, 2]
        + m[joint, axis, 3]
    )
