"""A run's stages, read as the subject that the world's solver needs."""

from typing import TYPE_CHECKING

import numpy as np

from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.skeleton.fitting import fit_skeleton
from fourd_core.skeleton.side_swaps import with_sides_of
from fourd_core.skeleton.supports import contact_trust
from fourd_core.trajectory.body_motion import BodyMotion
from fourd_core.trajectory.world import Subject

if TYPE_CHECKING:
    from fourd_core.runs.run import Run


def subject_of(run: "Run") -> Subject:
    """In a run with no path, each mesh is where it was made."""
    meshes = run.meshes
    has_mesh = np.isin(np.arange(len(run.frames)), meshes.raw.frames)
    whole, body = has_mesh & meshes.scale_change.untruncated, _body(run, has_mesh)
    return Subject(
        times=np.array(run.frames.times),
        positions=meshes.interpolated(run.path.positions if run.path else meshes.origins[has_mesh]),
        supports=meshes.supports,
        centres=body.centres if body else np.array([mesh.volume_centroid() for mesh in meshes]),
        whole=whole if whole.any() else has_mesh,
        body=body,
        log_sizes=_log_sizes(meshes, whole),
    )


def _log_sizes(meshes: PlacedMeshes, whole: np.ndarray) -> np.ndarray:
    """From the size that the backbone predicts and the root of the volume, which a pose changes least."""
    raw, placements = meshes.raw, meshes.placements
    lengths = raw.lengths[raw.frames.searchsorted([frame for frame, _ in placements])][:, [0, 2]]
    logs = np.log(lengths).mean(axis=1) + np.log([placement.scale for _, placement in placements])
    return (logs - np.median(logs[whole])) * whole if whole.any() else 0 * logs


def _body(run: "Run", has_mesh: np.ndarray) -> BodyMotion | None:
    """A named rig's joints, or else a skeleton fitted to the network's."""
    if run.rig and (asset := run.asset).plan:
        plan, rest, positions = asset.plan, asset.joints, asset.motion.in_world(asset.parents)[1]
    elif tracks := run.tracks:
        fit = fit_skeleton(tracks, np.array(run.frames.times), run.meshes.origins)
        plan, rest, positions = tracks.plan, fit.joints, fit.positions
    else:
        return None
    pixels = run.camera.project((positions + run.meshes.origins[:, None]).reshape(-1, 3))[:, :2]
    in_picture = ((pixels >= 0) & (pixels <= run.frames.size)).all(axis=1).reshape(positions.shape[:2])
    in_view = in_picture & has_mesh[:, None]
    if not (tracks := run.tracks):
        return BodyMotion(plan, rest.astype(float), positions, in_view, in_view * 1.0, in_view * 1.0)
    tracks = with_sides_of(tracks, positions)
    return BodyMotion(
        plan, rest.astype(float), positions, in_view & tracks.in_view, tracks.confidences, contact_trust(tracks)
    )
