"""Training renders: poses recoloured, lit, viewed and degraded at random, so that they cover real footage too."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.mesh import Matrix, Mesh, Points, normalise
from fourd_core.render.raster import rasterise
from fourd_core.render.shading import Colors, Light, albedo, render_rgba, shade
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.bodies.labelled import LabelledMesh
from fourd_core.synthetic.bodies.normals import welded_normals
from fourd_core.synthetic.sensors.degradation import ClipDegradation, FrameDegradation, pixelate

DEGRADED_SHARE = 0.15
"""Of a fine-tune's clips."""
HIDDEN_FACE_SHARE = 0.12


@dataclass(frozen=True)
class RenderedFrame:
    image: Image
    mask: Mask
    camera: Camera
    truth: LabelledMesh
    """In the camera frame, where the subject's size at rest is 1."""


@dataclass(frozen=True)
class Randomisation:
    """How one kind of subject is rendered. Each number is a share of its clips."""

    recolored: float = 0.55
    """Its colour channels are shuffled. Fewer, in proportion, are made plain or patchy."""
    flat_shaded: float = 0.4
    side_view: float = 0.55
    """Seen from near its side. The rest are seen from any side."""


def render_randomised(
    poses: Sequence[LabelledMesh], options: Randomisation, hard: bool, rng: np.random.Generator
) -> Iterator[RenderedFrame]:
    """One clip, perhaps mirrored. In a `hard` one, each frame also has flaws of its own."""
    coloring = _ColorAugmentation(poses[0].mesh, options.recolored, rng)
    clip_flaws, frame_flaws = ClipDegradation(rng), FrameDegradation(rng)
    tan_half_fov, side = np.exp(rng.uniform(np.log(0.08), np.log(0.5))), int(min(rng.uniform(110, 400), 240))
    sun, strength = (rng.normal(0, 0.7), rng.uniform(0.1, 1.2), rng.normal(0.5, 0.6)), rng.uniform(0.1, 1.1)
    light = Light(sun, strength, rng.uniform(0.8, 1.5) - 0.6 * strength, rng.exponential(0.03), rng.choice([0, 160]))
    flat, face_blocks = rng.random() < options.flat_shaded, int(rng.integers(1, 6)) * (rng.random() < HIDDEN_FACE_SHARE)

    rotations = _camera_rotations(len(poses), options.side_view, rng)
    for truth, camera in _frame_subject(map(LabelledMesh.transformed, poses, rotations), tan_half_fov, side):
        mesh = truth.mesh
        fragments = rasterise(mesh, camera)
        normals = mesh.face_vectors()[fragments.faces] if flat else fragments.interpolate(welded_normals(mesh))
        colors = coloring.apply(albedo(mesh, fragments), fragments.interpolate(coloring.coordinates))
        colors = shade(mesh, fragments.interpolate(mesh.vertices), normalise(normals), colors, light)
        image, mask = clip_flaws.apply(fragments.image(np.column_stack([colors, np.ones(len(colors), np.float32)])))
        if face_blocks and np.isfinite(head := truth.joints[HUMAN.indices("Head", "HeadTop_End")]).all():
            x, y, depth = camera.project(head).mean(axis=0)
            pixelate(
                image, np.array([x, y]), 0.7 * np.linalg.norm(head[1] - head[0]) * camera.focal / depth, face_blocks
            )
        yield RenderedFrame(*(frame_flaws.apply(image, mask) if hard else (image, mask)), camera, truth)


def render_subject(poses: Sequence[LabelledMesh], rng: np.random.Generator) -> Iterator[RenderedFrame]:
    """For learning one subject: it keeps its shape and colours, or their mirror image, and most clips are clean."""
    rotation = orbit_rotation(*_viewpoint(Randomisation.side_view, rng)) @ _random_mirror(rng)
    tan_half_fov, strength = np.exp(rng.uniform(np.log(0.12), np.log(0.36))), rng.uniform(0.3, 0.9)
    sun = (rng.normal(0, 0.6), rng.uniform(0.3, 1.1), rng.normal(0.6, 0.3))
    light = Light(sun, strength, rng.uniform(0.9, 1.3) - 0.6 * strength, rng.exponential(0.03))
    flaws = ClipDegradation(rng, force_clean=rng.random() > DEGRADED_SHARE)
    for truth, camera in _frame_subject((pose.transformed(rotation) for pose in poses), tan_half_fov, 224):
        render = render_rgba(truth.mesh, camera, light, samples=1) / np.float32(255)
        yield RenderedFrame(*flaws.apply(render), camera, truth)


def _viewpoint(side_view_share: float, rng: np.random.Generator) -> tuple[float, float]:
    """Azimuth and elevation in degrees: any, but most often those that people film from."""
    azimuth = rng.uniform(0, 360) if rng.random() < 1 - side_view_share else rng.choice([-1, 1]) * rng.normal(68, 26)
    return azimuth, rng.normal(10, 9) if rng.random() < 0.8 else rng.uniform(-20, 55)


def _random_mirror(rng: np.random.Generator) -> Matrix:
    return np.diag([rng.choice([-1.0, 1.0]), 1, 1])


def _camera_rotations(frames: int, side_view_share: float, rng: np.random.Generator) -> list[Matrix]:
    """The subject's axes to the camera's in each frame. The camera may be rolled, and the subject may be turning."""
    azimuth, elevation = _viewpoint(side_view_share, rng)
    degrees_a_frame = rng.choice([0, rng.normal(0, 2.5), rng.uniform(-14, 14)], p=[0.4, 0.3, 0.3])
    roll = Rotation.from_rotvec([0, 0, rng.normal(0, rng.choice([0.03, 0.22], p=[0.7, 0.3]))]).as_matrix()
    tilt = Rotation.from_rotvec(rng.normal(0, 0.5 if rng.random() < 0.06 else 0.02, 3)).as_matrix() @ _random_mirror(
        rng
    )
    return [roll @ orbit_rotation(azimuth + degrees_a_frame * frame, elevation) @ tilt for frame in range(frames)]


def _frame_subject(
    poses: Iterable[LabelledMesh], tan_half_fov: float, side: int
) -> Iterator[tuple[LabelledMesh, Camera]]:
    """Each pose straight ahead at about one distance, with the focal length at which it fills the picture."""
    for frame, pose in enumerate(poses):
        low, high = pose.mesh.bounds
        half = (high - low) / 2
        if frame == 0:
            distance = max(half[:2].max() / tan_half_fov, 2.5 * half.max(), 3.0)
        pose = pose.transformed(translation=-(low + half) - (0, 0, max(distance, 1.5 * half[2])))
        vertices = pose.mesh.vertices
        yield pose, Camera(side, side, float(0.49 * side / np.abs(vertices[:, :2] / vertices[:, 2:]).max()))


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
