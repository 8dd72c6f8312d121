"""A skirt, a dress or a long coat: one piece round both legs, which the template's trousers cannot be fitted to."""

from collections.abc import Iterable

import numpy as np

from fourd_core.geometry.mesh import Mesh, normalise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.matches import FrameTarget
from fourd_core.rigging.observation import Observation, sample_nearest
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose

LEGS = [HUMAN.indices(f"{side}UpLeg", f"{side}Leg", f"{side}Foot") for side in ("Left", "Right")]
LEVELS = np.arange(0.2, 1.9, 0.025)
"""Down a leg: 0 is the hip, 1 the knee and 2 the ankle. Lengths here are shares of the person's height."""
SHORTEST = 0.45
"""Legs that part above this level are in trousers."""
WIDEST = (0.4, 1.0, 1.6), (0.19, 0.16, 0.13)
"""At each level, how far apart the axes of legs in wide trousers can be with no gap between them."""
HEM_LEVELS, HEM_GAP, HEM_SHARE = np.array([2, 8]), 0.018, 0.55
"""So many of `LEVELS` under a hem, the gap is this wide, and has this share of its width further down. Between
trousers it opens gradually."""
CREASE, MIN_BRIGHTNESS = 0.85, 60
"""A crease is this much darker than the cloth, and shows in none that is darker than that, out of 255."""
MIN_APART, MIN_THIGH, MAX_FLEXION = 0.08, 0.17, np.radians(55)
"""A frame tells nothing if the legs look closer together than this, a thigh looks shorter, or a hip or a knee
is more bent."""
MIN_HEMS, MAX_ABOVE, HEM_SWING = 0.5, 0.1, 0.12
"""The shares of the frames that must show a hem, and in which the legs may part this much higher than it."""
WAIST, SLAB, EASE = 0.03, 0.025, 0.004
"""How far above the hips it starts; how much of the body each ring goes round; and the room that it leaves."""
RINGS, SPOKES = 20, 32


def find_hem(body: Body, frames: Iterable[tuple[FramePose, FrameTarget]]) -> float | None:
    """Its level, if most of the frames that can tell show one, and the legs hardly ever part above it."""
    height = float(np.ptp(body.skeleton.joints[:, 1]))
    partings = [found for pose, target in frames if (found := _parting(pose, target.observation, height))]
    hems = [level for level, hem in partings if hem]
    if len(hems) < max(MIN_HEMS * len(partings), 2):
        return None
    hem = float(np.median(hems))
    return hem if np.mean([level < hem - HEM_SWING for level, _ in partings]) < MAX_ABOVE else None


def with_skirt(body: Body, level: float) -> Body:
    """It hangs round the hips and both legs, and each side moves with its own leg."""
    joints, (x, y, z) = body.skeleton.joints, body.mesh.vertices.T
    height, lower = np.ptp(joints[:, 1]), body.share("LeftArm") < 0.1
    heights = np.linspace(
        joints[0, 1] + WAIST * height, np.interp(level + LEVELS[1] - LEVELS[0], (0, 1, 2), joints[LEGS[0], 1]), RINGS
    )
    apart = np.abs(y - heights[:, None]) + ~lower * 1e3
    slabs = apart <= np.maximum(SLAB * height, np.partition(apart, SPOKES)[:, [SPOKES]])

    # Each ring is the convex hull of all that is above it, from the distances to its tangents.
    angles, middle = np.arange(SPOKES) * 2 * np.pi / SPOKES, z[slabs.any(axis=0)].mean()
    spokes = np.column_stack([np.sin(angles), np.cos(angles)])
    tangents = np.maximum.accumulate(
        [(np.column_stack([x, z - middle])[slab] @ spokes.T).max(axis=0) for slab in slabs]
    )
    radii = (tangents[:, None] / (spokes @ spokes.T).clip(1e-3)).min(axis=2)
    radii += height * EASE * np.linspace(-2, 2, RINGS).clip(max=1)[:, None]
    rings = np.r_[0, :RINGS, [RINGS - 1] * 4]
    radii = radii[rings] * np.r_[0.01, np.ones(RINGS), 0.75, 0.5, 0.25, 0.01][:, None]
    xs, ys, zs = np.broadcast_arrays(radii * spokes[:, 0], heights[rings, None], middle + radii * spokes[:, 1])

    left, right = (
        np.array([body.weights[slab].mean(axis=0) for slab in slabs & side])[rings] for side in (x >= 0, x <= 0)
    )
    shares = (0.5 + 0.5 * xs / joints[LEGS[0][0], 0]).clip(0, 1)[..., None]
    weights = shares * left[:, None] + (1 - shares) * right[:, None]
    return body.joined(_tube(np.dstack([xs, ys, zs])), weights.reshape(-1, len(joints)).astype(np.float32))


def _parting(pose: FramePose, observation: Observation, height: float) -> tuple[float, bool] | None:
    """The level at which the legs part in the mask, and whether that looks like a hem; if the frame can tell."""
    bones = normalise(np.diff(pose.positions[np.array(LEGS)], axis=1))
    if min((-bones[:, 0] @ pose.rotations[0, :, 1]).min(), np.vecdot(bones[:, 0], bones[:, 1]).min()) < np.cos(
        MAX_FLEXION
    ):
        return None
    left, right = (np.transpose([np.interp(LEVELS, (0, 1, 2), axis) for axis in pose.positions[leg].T]) for leg in LEGS)
    across = observation.crop.rotation[:, :2] / height
    thighs = np.linalg.norm(np.diff(pose.positions[np.array(LEGS)[:, :2]], axis=1) @ across, axis=-1)
    apart = np.linalg.norm((left - right) @ across, axis=1)
    between = (left[:, None] + np.linspace(0, 1, 30)[:, None] * (right - left)[:, None]).reshape(-1, 3)
    pixels = observation.project(between)
    empty = ~sample_nearest(observation.crop_mask, pixels) & observation.in_image(between)
    gaps = empty.reshape(len(LEVELS), -1).mean(axis=1) * apart
    first = int(np.append(gaps[: -HEM_LEVELS[0]] > 0, True).argmax())
    wide, below = apart[first] > np.interp(LEVELS[first], *WIDEST), np.minimum(first + HEM_LEVELS, len(LEVELS) - 1)
    if thighs.min() < MIN_THIGH or apart[first] < MIN_APART or not (gaps.any() or wide):
        return None
    if LEVELS[first] < SHORTEST:
        return float(LEVELS[first]), False
    cloth = sample_nearest(observation.crop.image, pixels).max(axis=1).reshape(len(LEVELS), -1)[first - 7 : first - 1]
    near, far = gaps[below] - (apart[below] - apart[first])
    abrupt = near > max(HEM_GAP, HEM_SHARE * far)
    return float(LEVELS[first]), bool(wide or (abrupt and _has_no_crease(cloth.mean(axis=0))))


def _has_no_crease(brightness: np.ndarray) -> bool:
    """From one leg to the other. Wide shorts have a skirt's outline, but a dark line where they meet."""
    usual = np.median(brightness)
    return bool(usual > MIN_BRIGHTNESS and np.array_split(brightness, 3)[1].min() > CREASE * usual)


def _tube(rings: np.ndarray) -> Mesh:
    """They run downwards, and each from +Z towards +X. The first and the last are closed by fans."""
    own = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    after = np.roll(own, -1, axis=1)
    sides = np.dstack([own[:-1], own[1:], after[1:], own[:-1], after[1:], after[:-1]]).reshape(-1, 3)
    top, bottom = (
        np.column_stack([np.full(len(ring) - 2, ring[0]), ring[1:-1], ring[2:]]) for ring in (own[0], own[-1, ::-1])
    )
    return Mesh(rings.reshape(-1, 3).astype(np.float32), np.vstack([sides, top, bottom]).astype(np.int32))
