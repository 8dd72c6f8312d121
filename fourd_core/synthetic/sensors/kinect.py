"""A fast virtual Kinect. It skins points of a body's surface, not its mesh, and keeps the nearest in each pixel."""

from dataclasses import dataclass

import numba
import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from fourd_core.geometry.farthest_points import farthest_points
from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import affine
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.skinning import JointTransforms, skin_points, strongest_influences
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
        return cls(points[kept], normalise(normals), *strongest_influences(weights, 2), person.joints)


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
) -> Float[np.ndarray, "frame point 3"]:
    """`count` of each frame's pixels, as points in the sensor's view. They repeat if there are too few."""
    view = sensor.rotation.as_matrix()
    translations = sensor.view(positions - np.matvec(rotations, body.joints)) - (0, 0, sensor.distance)
    floor = np.append(view[:, 1], CAMERA_TARGET[1] + view[2, 1] * sensor.distance - sensor.floor_margin)

    def seen(pose: JointTransforms) -> Points:
        surface = skin_points(body.points, body.influences, body.weights, pose)
        facing = np.einsum("pd,pd->p", pose[:, 2, :3].take(body.influences[:, 0], axis=0), body.normals)
        pixels = _nearest_points(surface, facing >= sensor.grazing, floor, sensor.distance / PIXEL)
        return surface[pixels[np.resize(rng.permutation(len(pixels)), count)]]

    points = np.array([seen(pose) for pose in affine(view @ rotations, translations)], np.float32)
    depths = points[..., 2:] + sensor.noise * rng.standard_normal((len(points), count, 1), np.float32)
    points *= (depths / sensor.quantisation).round() * sensor.quantisation / points[..., 2:]
    return points + np.array([0, 0, sensor.distance], np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _nearest_points(points: np.ndarray, facing: np.ndarray, floor: np.ndarray, focal: float) -> np.ndarray:
    """For each covered pixel, the index of its nearest point that is `facing` the camera and is above the floor."""
    found, slots, count = np.empty(len(points), np.intp), np.full(IMAGE_SIDE**2, -1, np.int16), 0
    for i in range(len(points)):
        if not facing[i]:
            continue
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        column, row = int(IMAGE_SIDE / 2 - x * focal / z), int(IMAGE_SIDE / 2 - y * focal / z)
        above_floor = floor[0] * x + floor[1] * y + floor[2] * z + floor[3] > 0
        if not (above_floor and 0 <= column < IMAGE_SIDE and 0 <= row < IMAGE_SIDE):
            continue
        slot = slots[row * IMAGE_SIDE + column]
        if slot < 0:
            slots[row * IMAGE_SIDE + column], found[count] = count, i
            count += 1
        elif z > points[found[slot], 2]:
            found[slot] = i
    return found[:count]
