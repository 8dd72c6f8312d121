"""The subject and the camera in the world, whose ground is y = 0 and whose origin is below the first camera."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from fourd_core.geometry.camera import CameraPath
from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.contacts import Contacts, Times
from fourd_core.skeleton.grounding import planted
from fourd_core.trajectory.body_motion import BodyMotion
from fourd_core.trajectory.discontinuities import Cuts
from fourd_core.trajectory.ground import (
    Ground,
    Supports,
)
from fourd_core.trajectory.measurements import Measurements, measure, speeds


@dataclass(frozen=True)
class Subject:
    """In the subject frame, apart from `positions`, which are its origin in the camera frame."""

    times: Times
    positions: Points
    supports: Supports
    centres: Points
    """The body's, or else the centroids of the meshes' volumes."""
    whole: Bool[np.ndarray, " frame"]
    """The frames that show all of it, or those that show any if there are none."""
    body: BodyMotion | None
    log_sizes: Float[np.ndarray, " frame"]
    """How far each whole mesh is above the median size. Placement took out only the slow changes."""


@dataclass(frozen=True)
class World:
    """Lengths are in the unit of `meshes/` times `scale`."""

    positions: Points
    """The subject frame's origin in the camera frame, as the silhouettes have it."""
    origins: Points
    """The same in the world, after the feet have corrected it."""
    centres: Points
    camera: CameraPath
    """The subject frame has this camera's axes."""
    ground: Ground
    body: BodyMotion | None
    contacts: Contacts
    from_feet: bool
    """Whether the feet alone gave most of the travel."""
    height: float
    """The subject's, when it stands tall."""
    clock: Times
    """The camera's times less those for which a frame is held. Speeds are measured by it."""
    cuts: Cuts
    zoom_factors: Points
    """What `positions` were multiplied by to take a zoom out of them."""
    scale: float = 1.0

    @property
    def speeds(self) -> Float[np.ndarray, " frame"]:
        return speeds(self.centres, self.clock)

    @property
    def rays(self) -> Points:
        """From the camera to the centre."""
        return self.centres - self.camera.positions

    @property
    def measurements(self) -> Measurements:
        return measure(self.centres, self.clock, self.body, self.cuts)

    def scaled(self, factor: float) -> "World":
        lengths = {
            name: getattr(self, name) * factor for name in ("positions", "origins", "centres", "height", "scale")
        }
        body = self.body and replace(self.body, rest=self.body.rest * factor, positions=self.body.positions * factor)
        return replace(
            self, **lengths, body=body, camera=replace(self.camera, positions=self.camera.positions * factor)
        )

    def place(self, asset: RiggedAsset) -> RiggedAsset:
        """With the path as its root's motion, and with a named rig's contacts planted."""
        asset = asset.scaled(self.scale)
        asset = replace(asset, motion=asset.motion.with_root_motion(self.origins, self.camera.rotations))
        return planted(asset, self.contacts) if asset.plan else asset
