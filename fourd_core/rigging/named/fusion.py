"""Adding what the template lacks, such as a backpack, a hat or horns, and meshing the whole.

Each voxel near the body moves with its nearest vertex. It is kept if most frames' meshes contain it where the posed
body does not.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.ndimage import (
    binary_dilation,
    distance_transform_edt,
    gaussian_filter,
    label,
    map_coordinates,
    maximum,
    maximum_filter,
)

from fourd_core.geometry.mesh import Mesh, Points, concatenate_meshes
from fourd_core.geometry.voxels import Occupancy, VoxelGrid
from fourd_core.render.raster import depth_peel
from fourd_core.render.voxelise import voxelise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.matches import FrameTarget
from fourd_core.rigging.named.remeshing import FINE, meshed
from fourd_core.rigging.named.skirt import find_hem, with_skirt
from fourd_core.rigging.observation import Observation, sample_nearest
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose
from fourd_core.skeleton.priors import MIRROR
from fourd_core.skeleton.skinning import limit_influences, skin_points

COARSE = 0.026
"""The size of the voxels that vote. The subject is 2 units long."""
REACH, MARGIN, MIN_THICKNESS = 0.4, 0.03, 0.075
"""How far from the body voxels are tried; how near it they are the body's own; and how far out a part must stand."""
AGREEMENT, MIN_VOTES = 0.55, 0.25
"""The share of a voxel's votes that must be for it, and the share of the frames that must vote."""
MIN_SHOWN = 0.12
"""This share of a part must stand out of the body's outline in this share of the frames. What the meshes' depth alone
shows is mostly a web between a limb and the trunk."""
BLUR = {"human": 0.7, "quadruped": 1.3}
"""Of the additions, in voxels. A hat has a brim, and an animal's bulk has no edges."""
BARE = {"human": ("LeftArm", "LeftLeg"), "quadruped": ("left_shoulder", "left_hind_knee")}
"""Limbs that get no additions, since beside them a frame's mesh mostly holds another limb or a web."""
LIMB_MARGIN = 0.04
"""Those limbs explain this much more round them, since their poses are the least sure."""
HAND_REACH = 0.16
"""How far a hand, or what it holds, may be from where it is fitted."""
DEPTH_VOTE = 0.45
"""The weight of a vote that rests on a mesh's depth alone: against a voxel inside the outline, or for one on the far
side of the body."""
ARM_RADII = 1.8
"""The distance from an upper arm's axis, in its own radii, at which its skin weights are halved."""
SIDE = 128

PosedFrames = Sequence[tuple[FramePose, FrameTarget]]


def fuse_body(body: Body, frames: PosedFrames, faces: int) -> Body:
    if body.lifelike and body.share("LeftLeg").max() > 0.5 and (hem := find_hem(body, frames)):
        body = with_skirt(body, hem)
    spread = body.spread()
    bounds = concatenate_meshes([spread.mesh, spread.mesh.transformed(np.diag(MIRROR))]).bounds
    coarse = VoxelGrid.around(bounds, COARSE, REACH)
    additions = _additions(body, spread, coarse, frames)
    corners = np.vstack([bounds, coarse.centres(np.argwhere(additions))])
    fine = VoxelGrid.around(np.array([corners.min(axis=0), corners.max(axis=0)]), FINE, 2 * COARSE)
    density, near = voxelise(spread.mesh, fine).astype(np.float32), additions[np.ix_(*_coarse_indices(coarse, fine))]
    near = maximum_filter(near, 5)
    places = (fine.centres(np.argwhere(near)) - coarse.origin) / COARSE
    blurred = gaussian_filter(additions.astype(np.float32), BLUR[body.skeleton.prior.plan.name])
    density[near] = np.maximum(density[near], map_coordinates(blurred, places.T, order=1))
    fused = meshed(spread, fine.surface(density, 1.0), faces)
    return _arms_freed(fused) if body.skeleton.prior.plan is HUMAN else fused


def _arms_freed(body: Body) -> Body:
    """What is far from an arm's axis, such as the corner of a backpack, gives its weight on that arm to the chest."""
    joints, arm = body.skeleton.joints, HUMAN.joints.index("LeftArm")
    up, forwards = (body.mesh.vertices - joints[arm]).T[1:]
    radii = np.hypot(np.maximum(up, -up / 2), forwards)  # The armpit stays with the arm, or it would poke through it.
    usual = np.average(radii, weights=body.weights[:, arm] ** 4 + 1e-9)
    arms = HUMAN.indices(*HUMAN.subtree("LeftArm"), *HUMAN.subtree("RightArm"))
    weights, beside_trunk = body.weights.copy(), np.abs(body.mesh.vertices[:, 0]) < joints[arm + 1, 0]
    weights[:, arms] /= 1 + (beside_trunk * radii / (ARM_RADII * usual))[:, None] ** 6
    weights[:, HUMAN.joints.index("Spine2")] += 1 - weights.sum(axis=1)
    return replace(body, weights=limit_influences(weights))


def _coarse_indices(coarse: VoxelGrid, fine: VoxelGrid) -> list[np.ndarray]:
    """For each axis."""
    diagonal = coarse.indices(fine.centres(np.arange(max(fine.shape))[:, None]))
    return [diagonal[:size, axis] for axis, size in enumerate(fine.shape)]


def _additions(body: Body, spread: Body, grid: VoxelGrid, frames: PosedFrames) -> Occupancy:
    bare, owners = body.share(*BARE[body.skeleton.prior.plan.name]), np.full(grid.shape, -1)
    bearers = np.flatnonzero(bare < 0.5)
    owners[tuple(grid.indices(spread.mesh.vertices[bearers]).T)] = bearers
    reach, nearest = distance_transform_edt(owners < 0, COARSE, return_indices=True)
    clearance = distance_transform_edt(~voxelise(spread.mesh, grid), COARSE) - COARSE / 2
    candidates = (reach < REACH) & (clearance > MARGIN)
    vertices = owners[tuple(nearest[:, candidates])]
    at_rest = grid.centres(np.argwhere(candidates)) + (body.mesh.vertices - spread.mesh.vertices)[vertices]
    influences, weights = (each[vertices] for each in body.skin)
    hands = body.share("LeftHand") if body.skeleton.prior.plan is HUMAN else 0
    margins = MARGIN + LIMB_MARGIN * bare + (HAND_REACH - MARGIN - LIMB_MARGIN) * hands
    inflated = body.with_vertices(body.mesh.vertices + margins[:, None] * body.normals)

    def votes(pose: FramePose, target: FrameTarget, some: np.ndarray) -> np.ndarray:
        """For and against, and whether the outline shows it."""
        surface, swollen = body.posed(pose), inflated.posed(pose)
        points = skin_points(at_rest[some], influences[some], weights[some], pose.transforms)
        observation = target.observation
        pixels = observation.project(points)
        voting = observation.in_image(points) & ~_contains(swollen, observation, pixels)
        occupied = _contains(observation.mesh, observation, pixels)
        far = pixels[:, 2] > observation.project(surface.vertices)[vertices[some], 2] + MARGIN
        outlined = sample_nearest(target.silhouette, pixels)
        shown = outlined & np.isinf(sample_nearest(observation.depths(swollen), pixels))
        return voting * np.array(
            [occupied * np.where(far, DEPTH_VOTE, 1), ~occupied * np.where(outlined, DEPTH_VOTE, 1), shown]
        )

    def tally(some_frames: PosedFrames, some: np.ndarray) -> np.ndarray:
        return np.sum(list(thread_map(partial(votes, some=some), *zip(*some_frames, strict=True))), axis=0)

    # A few frames rule out most voxels, which are plainly empty.
    few = frames[:: len(frames) // 4 + 1]
    likely = np.flatnonzero(tally(few, np.arange(len(vertices)))[1] <= DEPTH_VOTE * 1.1 * len(few))
    counts = np.zeros((3, *grid.shape))
    counts[1, candidates] = len(frames)
    counts.reshape(3, -1)[:, np.flatnonzero(candidates)[likely]] = tally(frames, likely)
    # From the side, a difference between left and right is only the meshes' guess, so twin voxels vote together.
    side_on = np.mean([(pose.rotations[0, :, 0] @ target.axes[:, 2]) ** 2 for pose, target in frames])
    ayes, noes, shown = counts + side_on * counts[:, ::-1]
    kept = candidates & (ayes > AGREEMENT * (ayes + noes)) & (ayes + noes >= MIN_VOTES * len(frames))
    parts, count = label(kept, np.ones((3, 3, 3)))
    kept &= (np.asarray(maximum(clearance, parts, np.arange(count + 1))) > MIN_THICKNESS)[parts]
    shares = np.bincount(parts[kept], shown[kept] >= MIN_SHOWN * len(frames), count + 1) / np.bincount(parts.ravel())
    kept &= (shares > MIN_SHOWN)[parts]
    return kept | binary_dilation(kept, iterations=3) & (clearance <= MARGIN)


def _contains(mesh: Mesh, observation: Observation, pixels: Points) -> np.ndarray:
    """Whether points, given in the crop's pixels and depth, are inside `mesh`, by its winding number."""
    camera, rotation = observation.crop.camera(SIDE), observation.crop.rotation
    seen = replace(mesh, colors=None).transformed(rotation.T, observation.origin @ rotation)
    layers = depth_peel(seen, camera, 6)
    entering = np.where(np.vecdot(seen.face_vectors(), seen.vertices[seen.faces[:, 0]]) < 0, 1, -1).astype(np.int8)
    small = pixels[:, :2] * (SIDE / observation.side)
    passed = sample_nearest(layers.depths, small) < pixels[:, 2:]
    return (sample_nearest(entering[layers.faces], small) * passed).sum(axis=1) > 0
