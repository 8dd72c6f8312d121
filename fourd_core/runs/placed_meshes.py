"""A run's raw meshes and joints, placed in the subject frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.runs.joints import RawJoints
from fourd_core.runs.stores import MaskStore, MeshStore, ScaleChangeStore
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.skeleton.unseen_joints import assume_unseen
from fourd_core.trajectory.ground import Supports, support_points
from fourd_core.trajectory.placement import Placement, compute_placements


@dataclass(frozen=True)
class PlacedMeshes:
    """One mesh in the subject frame for every input frame. A frame with no subject has the nearest one's."""

    raw: MeshStore
    times: Sequence[float]
    scale_change: ScaleChangeStore

    @cached_property
    def placements(self) -> list[tuple[int, Placement]]:
        frames = self.raw.frames
        untruncated, log_scale = self.scale_change.untruncated[frames], self.scale_change.log_scale[frames]
        times = np.array(self.times)[frames]
        placements = compute_placements(times, self.raw.lengths, self.raw.bounds, untruncated, log_scale)
        nearest = np.searchsorted((frames[1:] + frames[:-1]) / 2, np.arange(len(self.times)))
        return [(int(frames[i]), placements[i]) for i in nearest]

    @cached_property
    def origins(self) -> Points:
        """Where in the camera frame each mesh's origin was when it was made."""
        return np.array([placement.scale * placement.centre for _, placement in self.placements])

    @cached_property
    def supports(self) -> Supports:
        return np.array([support_points(mesh) for mesh in self], float)

    def interpolated(self, positions: Points) -> Points:
        """From the frames that have a mesh of their own to all of them, without overshoot. The ends are held."""
        times = np.array(self.times)
        known = times[self.raw.frames]
        if len(known) == 1:
            return positions.repeat(len(times), axis=0)
        return PchipInterpolator(known, positions)(times.clip(known[0], known[-1]))

    def __getitem__(self, frame: int) -> Mesh:
        index, placement = self.placements[frame]
        return placement.apply(self.raw.mesh(index))

    def __iter__(self) -> Iterator[Mesh]:
        return (self[frame] for frame in range(len(self.times)))


def place_joints(raw: RawJoints, plan: BodyPlan, masks: MaskStore, meshes: PlacedMeshes, camera: Camera) -> JointTracks:
    """Each frame's joints, scaled about the camera to its mesh's depth.

    A frame that repeats another's mesh repeats its joints too, with a confidence of 0. So has a joint that is assumed.
    """
    found, times = raw.tracks(plan, camera, np.array(meshes.times)[masks.present]), np.array(meshes.times)
    sources, placements = zip(*meshes.placements, strict=True)
    rows = np.searchsorted(masks.present, sources)
    scales = [
        placement.scale * (meshes.raw.mesh(source).centroid() @ raw.axes[row])
        for source, placement, row in zip(sources, placements, rows, strict=True)
    ]
    own = found[rows].transformed(np.array(scales), -meshes.origins)
    repeats = np.not_equal(sources, np.arange(len(times)))[:, None]
    tracks = assume_unseen(replace(own, confidences=np.where(repeats, 0, own.confidences)), times)
    pixels = camera.project((tracks.positions + meshes.origins[:, None]).reshape(-1, 3))[:, :2]
    return replace(tracks, pixels=pixels.reshape(own.pixels.shape))
