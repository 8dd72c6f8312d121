"""Training renders: poses recoloured, lit, viewed and degraded at random, so that they cover real footage too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.mesh import Matrix, Mesh, Points, normalise
from fourd_core.render.raster import rasterise
from fourd_core.render.shading import Colors, Light, albedo, render_rgba, shade
from fourd_core.skeleton.body_plans import HUMAN, JOINTS
from fourd_core.synthetic.bodies.labelled import LabelledMesh
from fourd_core.synthetic.bodies.normals import welded_normals
from fourd_core.synthetic.rendering.framing import View, close_views, whole_views
from fourd_core.synthetic.rendering.fur import Fur
from fourd_core.synthetic.sensors.degradation import ClipDegradation, FrameDegradation, pixelate

DEGRADED_SHARE = 0.15
"""Of a fine-tune's clips."""
HIDDEN_FACE_SHARE = 0.08
STOOD_UPRIGHT_SHARE = 0.65


@dataclass(frozen=True)
class RenderedFrame:
    image: Image
    mask: Mask
    camera: Camera
    truth: LabelledMesh
    """In the camera frame, where the subject's size at rest is 1. A close-up's mesh ends with the picture."""
    in_view: Float[np.ndarray, " joint"] | None = None
    """0 for a joint that is outside the picture or behind a desk, and else 1, even if the subject itself hides it."""


@dataclass(frozen=True)
class Randomisation:
    """How one kind of subject is rendered. Each number but the elevation is a share of its clips."""

    recolored: float = 0.55
    """Its colour channels are shuffled. Fewer, in proportion, are made plain or patchy."""
    flat_shaded: float = 0.4
    side_view: float = 0.55
    front_view: float = 0.0
    """Seen from near its side, and from near its front. The rest are seen from any side."""
    elevation: float = 10.0
    """The camera's usual one, in degrees."""
    rolled: float = 0.0
    """The camera has any roll."""
    furry: float = 0.0
    """For quadrupeds."""
    close_up: bool = False
    """For people."""


def render_randomised(
    poses: Sequence[LabelledMesh], options: Randomisation, hard: bool, rng: np.random.Generator
) -> Iterator[RenderedFrame]:
    """One clip, perhaps mirrored. In a `hard` one, each frame also has flaws of its own."""
    coloring = _ColorAugmentation(poses[0].mesh, options.recolored, rng)
    clip_flaws, frame_flaws = ClipDegradation(rng), FrameDegradation(rng)
    rotations = _camera_rotations(len(poses), options, rng)
    roll = _roll(poses[len(poses) // 2].joints @ rotations[len(poses) // 2].T, options, rng)
    poses = [pose.transformed(roll @ rotation) for pose, rotation in zip(poses, rotations, strict=True)]
    sun, strength = (rng.normal(0, 0.7), rng.uniform(0.1, 1.2), rng.normal(0.5, 0.6)), rng.uniform(0.1, 1.1)
    ambient = rng.uniform(0.8, 1.5) - 0.6 * strength
    light = Light(tuple(roll @ sun), strength, ambient, rng.exponential(0.03), rng.choice([0, 160]))
    flat, face_blocks = rng.random() < options.flat_shaded, int(rng.integers(1, 6)) * (rng.random() < HIDDEN_FACE_SHARE)
    fur = Fur(rng) if rng.random() < options.furry else None

    close = close_views(poses, roll @ rotations[0][:, 1], rng) if options.close_up else None
    tan_half_fov, side = np.exp(rng.uniform(np.log(0.08), np.log(0.5))), int(min(rng.uniform(110, 520), 264))
    for view in close or whole_views(poses, tan_half_fov, side):
        truth, camera, mesh = view.subject, view.camera, view.subject.mesh
        fragments = rasterise(mesh, camera)
        points = fragments.interpolate(mesh.vertices)
        normals = mesh.face_vectors()[fragments.faces] if flat else fragments.interpolate(welded_normals(mesh))
        colors = coloring.apply(albedo(mesh, fragments), fragments.interpolate(coloring.coordinates))
        colors = shade(mesh, points, normalise(normals), colors, light)
        rgba = np.column_stack([colors, np.ones(len(colors), np.float32)]) * view.above_desk(points)[:, None]
        render, nose = fragments.image(rgba), truth.joints[[JOINTS.index("nose")]]
        image, mask = clip_flaws.apply(fur.apply(render, camera.project(nose)[0, :2]) if fur else render)
        if face_blocks and not close and np.isfinite(head := truth.joints[HUMAN.indices("Head", "HeadTop_End")]).all():
            x, y, depth = camera.project(head).mean(axis=0)
            pixelate(
                image, np.array([x, y]), 0.7 * np.linalg.norm(head[1] - head[0]) * camera.focal / depth, face_blocks
            )
        in_view = _in_view(view, mask)
        truth = replace(truth, mesh=view.visible_mesh()) if close else truth
        yield RenderedFrame(*(frame_flaws.apply(image, mask) if hard else (image, mask)), camera, truth, in_view)


def render_subject(poses: Sequence[LabelledMesh], rng: np.random.Generator) -> Iterator[RenderedFrame]:
    """For learning one subject: it keeps its shape and colours, or their mirror image, and most clips are clean."""
    rotation = orbit_rotation(*_viewpoint(Randomisation(), rng)) @ _random_mirror(rng)
    tan_half_fov, strength = np.exp(rng.uniform(np.log(0.12), np.log(0.36))), rng.uniform(0.3, 0.9)
    sun = (rng.normal(0, 0.6), rng.uniform(0.3, 1.1), rng.normal(0.6, 0.3))
    light = Light(sun, strength, rng.uniform(0.9, 1.3) - 0.6 * strength, rng.exponential(0.03))
    flaws = ClipDegradation(rng, force_clean=rng.random() > DEGRADED_SHARE)
    for view in whole_views((pose.transformed(rotation) for pose in poses), tan_half_fov, 224):
        render = render_rgba(view.subject.mesh, view.camera, light, samples=1) / np.float32(255)
        yield RenderedFrame(*flaws.apply(render), view.camera, view.subject)


def _viewpoint(options: Randomisation, rng: np.random.Generator) -> tuple[float, float]:
    """Azimuth and elevation in degrees: any, but most often those that people film from."""
    if (draw := 1 - rng.random()) <= options.side_view:
        azimuth = rng.choice([-1, 1]) * rng.normal(68, 26)
    else:
        azimuth = rng.normal(0, 25) if draw < options.side_view + options.front_view else rng.uniform(0, 360)
    return azimuth, rng.normal(options.elevation, 9) if rng.random() < 0.8 else rng.uniform(-20, 55)


def _random_mirror(rng: np.random.Generator) -> Matrix:
    return np.diag([rng.choice([-1.0, 1.0]), 1, 1])


def _camera_rotations(frames: int, options: Randomisation, rng: np.random.Generator) -> list[Matrix]:
    """The subject's axes to those of a level camera in each frame. The subject may be turning."""
    azimuth, elevation = _viewpoint(options, rng)
    degrees_a_frame = rng.choice([0, rng.normal(0, 2.5), rng.uniform(-14, 14)], p=[0.4, 0.3, 0.3])
    tilt = Rotation.from_rotvec(rng.normal(0, 0.5 if rng.random() < 0.04 else 0.02, 3)).as_matrix()
    tilt = tilt @ _random_mirror(rng)
    return [orbit_rotation(azimuth + degrees_a_frame * frame, elevation) @ tilt for frame in range(frames)]


def _roll(joints: Points, options: Randomisation, rng: np.random.Generator) -> Matrix:
    """The camera's. A person who leans far is most often stood upright, as their crop will be."""
    angle = rng.normal(0, rng.choice([0.03, 0.22], p=[0.7, 0.3]))
    x, y, _ = np.subtract(*joints[HUMAN.indices("Neck", "Hips")])
    if rng.random() < options.rolled:
        angle = rng.uniform(-np.pi, np.pi)
    elif abs(lean := np.arctan2(x, y)) > 0.5 and rng.random() < STOOD_UPRIGHT_SHARE:
        angle = lean + rng.normal(0, 0.25)
    return Rotation.from_rotvec([0, 0, angle]).as_matrix()


def _in_view(view: View, mask: Mask) -> Float[np.ndarray, " joint"]:
    """A joint lies inside the body, so it is in view if it is in the picture and at the mask. NaN if it is unknown."""
    joints, side = view.subject.joints, len(mask)
    pixels = view.camera.project(np.nan_to_num(joints))[:, :2]
    columns, rows = pixels.clip(0, side - 1).astype(int).T
    near = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)[rows, columns] < 0.025 * side
    return np.where(np.isnan(joints[:, 0]), np.nan, near & ((pixels >= 0) & (pixels < side)).all(axis=1))


class _ColorAugmentation:
    """Other colours, with patches and grain that stay on the body as it moves."""

    def __init__(self, first_pose: Mesh, share: float, rng: np.random.Generator) -> None:
        self.coordinates = first_pose.centred(1 / (np.ptp(first_pose.bounds, axis=0).max() or 1)).vertices
        self.mixing = np.eye(3, dtype=np.float32) * rng.uniform(0.85, 1.15, 3).astype(np.float32)
        self.base, self.patch = (rng.uniform(0.08, 1) * rng.uniform(0.6, 1.2, (2, 3))).astype(np.float32)
        self.patch *= rng.uniform(0.2, 1.8)
        self.plain = rng.uniform(0, 1) ** 0.5 * (rng.random() < 0.65 * share)
        if rng.random() < share:
            saturation = rng.uniform(0.1, 1.1)
            self.mixing = (saturation * self.mixing[rng.permutation(3)] + (1 - saturation) / 3).astype(np.float32)
            self.mixing *= np.float32(rng.uniform(0.6, 1.6))
        scales = np.repeat([np.exp(rng.uniform(1.5, 4)), rng.uniform(60, 220)], 6)
        self.waves = (normalise(rng.normal(size=(12, 3))).T * scales * rng.uniform(0.5, 1.5, 12)).astype(np.float32)
        self.phases = rng.uniform(0, 6.3, 12).astype(np.float32)
        self.patchy = rng.uniform(0.2, 1) * (rng.random() < 0.65 * share)
        self.sharpness, self.grain = float(np.exp(rng.uniform(-1.5, 2))), rng.uniform(0, 0.1) * (rng.random() < 0.6)
        self.gamma = float(np.exp(rng.normal(0, 0.2)))

    def apply(self, colors: Colors, coordinates: Points) -> Colors:
        ripples = np.sin(coordinates.astype(np.float32) @ self.waves + self.phases)
        coarse, fine = (ripples @ np.repeat(np.eye(2, dtype=np.float32), 6, axis=0)).T[..., None]
        colors = colors @ self.mixing * (1 - self.plain) + self.base * self.plain
        colors += self.patchy * (coarse * self.sharpness).clip(0, 1) * (self.patch - colors)
        return (colors * (1 + self.grain * fine)).clip(0, 1) ** self.gamma
