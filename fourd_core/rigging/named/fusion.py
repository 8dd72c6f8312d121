"""Adding what the template lacks, such as a backpack, a skirt or horns, and meshing the whole.

Each voxel near the body moves with its nearest vertex. It is kept if most frames' meshes contain it where the posed
body does not.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from jaxtyping import Float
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
from fourd_core.rigging.observation import Observation, sample_nearest
from fourd_core.rigging.template import decimate
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose
from fourd_core.skeleton.priors import MIRROR
from fourd_core.skeleton.skinning import limit_influences, skin_points

COARSE, FINE = 0.026, 0.011
"""Voxels' sizes. The subject is 2 units long."""
REACH, MARGIN, MIN_THICKNESS = 0.4, 0.03, 0.075
"""How far from the body voxels are tried; how near it they are the body's own; and how far out a part must stand."""
AGREEMENT, MIN_VOTES = 0.55, 0.25
"""The share of a voxel's votes that must be for it, and the share of the frames that must vote."""
BARE = {"human": ("LeftArm", "LeftLeg"), "quadruped": ("left_shoulder", "left_hind_knee")}
"""Limbs that get no additions, since beside them a frame's mesh mostly holds another limb or a web."""
LIMB_MARGIN = 0.04
"""Those limbs explain this much more round them, since their poses are the least sure."""
DEPTH_VOTE = 0.45
"""The weight of a vote that rests on a mesh's depth alone: against a voxel inside the outline, or for one on the far
side of the body."""
ARM_RADII = 1.8
"""The distance from an upper arm's axis, in its own radii, at which its skin weights are halved."""
SIDE = 128
EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])

PosedFrames = Sequence[tuple[FramePose, FrameTarget]]


def fuse_body(body: Body, frames: PosedFrames, faces: int) -> Body:
    spread = body.spread()
    bounds = concatenate_meshes([spread.mesh, spread.mesh.transformed(np.diag(MIRROR))]).bounds
    coarse = VoxelGrid.around(bounds, COARSE, REACH)
    additions = _additions(body, spread, coarse, frames)
    corners = np.vstack([bounds, coarse.centres(np.argwhere(additions))])
    fine = VoxelGrid.around(np.array([corners.min(axis=0), corners.max(axis=0)]), FINE, 2 * COARSE)
    density, near = voxelise(spread.mesh, fine).astype(np.float32), additions[np.ix_(*_coarse_indices(coarse, fine))]
    near = maximum_filter(near, 5)
    places = (fine.centres(np.argwhere(near)) - coarse.origin) / COARSE
    blurred = gaussian_filter(additions.astype(np.float32), 0.7)
    density[near] = np.maximum(density[near], map_coordinates(blurred, places.T, order=1))
    return _meshed(spread, fine.surface(density, 1.0), faces)


def remesh(body: Body, faces: int, box: Float[np.ndarray, "2 3"] = EVERYWHERE) -> Body:
    """With even triangles, with no part passing through another, and without what lies outside `box`."""
    spread = body.spread()
    grid = VoxelGrid.around(spread.mesh.bounds.clip(*box), FINE, 3 * FINE)
    kept, solid = tuple(map(slice, *grid.indices(box.clip(-1e3, 1e3)))), np.zeros(grid.shape, bool)
    solid[kept] = voxelise(spread.mesh, grid)[kept]
    return _meshed(spread, grid.surface(solid, 1.0), faces)


def _meshed(spread: Body, surface: Mesh, faces: int) -> Body:
    body = spread.with_surface(decimate(surface, faces), smoothing=min(faces // 2000, 8)).spread(-1)
    return _arms_freed(body) if body.skeleton.prior.plan is HUMAN else body


def _arms_freed(body: Body) -> Body:
    """What is far from an arm's axis, such as the corner of a backpack, gives its weight on that arm to the chest."""
    joints, arm = body.skeleton.joints, HUMAN.joints.index("LeftArm")
    radii = np.linalg.norm(body.mesh.vertices[:, 1:] - joints[arm, 1:], axis=1)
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
    inflated = body.with_vertices(body.mesh.vertices + (MARGIN + LIMB_MARGIN * bare[:, None]) * body.normals)

    def votes(pose: FramePose, target: FrameTarget, some: np.ndarray) -> np.ndarray:
        """For and against."""
        surface = body.posed(pose).vertices
        points = skin_points(at_rest[some], influences[some], weights[some], pose.transforms)
        observation = target.observation
        pixels = observation.project(points)
        voting = observation.in_image(points) & ~_contains(inflated.posed(pose), observation, pixels)
        occupied = _contains(observation.mesh, observation, pixels)
        far = pixels[:, 2] > observation.project(surface)[vertices[some], 2] + MARGIN
        outlined = sample_nearest(target.silhouette, pixels)
        return voting * np.array(
            [occupied * np.where(far, DEPTH_VOTE, 1), ~occupied * np.where(outlined, DEPTH_VOTE, 1)]
        )

    def tally(some_frames: PosedFrames, some: np.ndarray) -> np.ndarray:
        return np.sum(list(thread_map(partial(votes, some=some), *zip(*some_frames, strict=True))), axis=0)

    # A few frames rule out most voxels, which are plainly empty.
    few = frames[:: len(frames) // 4 + 1]
    likely = np.flatnonzero(tally(few, np.arange(len(vertices)))[1] <= DEPTH_VOTE * 1.1 * len(few))
    counts = np.zeros((2, *grid.shape))
    counts[1, candidates] = len(frames)
    counts.reshape(2, -1)[:, np.flatnonzero(candidates)[likely]] = tally(frames, likely)
    # From the side, a difference between left and right is only the meshes' guess, so twin voxels vote together.
    side_on = np.mean([(pose.rotations[0, :, 0] @ target.axes[:, 2]) ** 2 for pose, target in frames])
    ayes, noes = counts + side_on * counts[:, ::-1]
    kept = candidates & (ayes > AGREEMENT * (ayes + noes)) & (ayes + noes >= MIN_VOTES * len(frames))
    parts, count = label(kept, np.ones((3, 3, 3)))
    kept &= (np.asarray(maximum(clearance, parts, np.arange(count + 1))) > MIN_THICKNESS)[parts]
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
