"""The lowest point of a skinned surface round each of its joints, for many poses at once."""

import numpy as np
from jaxtyping import Bool, Float

from fourd_core.skeleton.asset import JointPositions, RiggedAsset
from fourd_core.skeleton.kinematics import FramePose
from fourd_core.skeleton.skinning import dense_weights
from fourd_core.skeleton.supports import Part

MAX_VERTICES = 12_000
"""A finer mesh is sampled."""


class Underside:
    """A vertex belongs to the nearest of the joint that carries it and that joint's children."""

    def __init__(self, asset: RiggedAsset) -> None:
        every, count = len(asset.weights) // MAX_VERTICES + 1, len(asset.joints)
        vertices, self.parents = asset.mesh.vertices[::every], asset.parents
        self.weights = dense_weights(asset.influences[::every], asset.weights[::every], count).astype(np.float32)
        self.vertices = np.pad(vertices, ((0, 0), (0, 1)), constant_values=1).astype(np.float32)
        carriers = self.weights.argmax(axis=1, keepdims=True)
        candidates = (carriers == np.arange(count)) | (carriers == asset.parents)
        owners = np.where(candidates, np.linalg.norm(vertices[:, None] - asset.joints, axis=2), np.inf).argmin(axis=1)
        self.joints = np.unique(owners)
        """Those that have vertices. Results have a column for each."""
        self._members = [np.flatnonzero(owners == joint) for joint in self.joints]
        self._skinning = (self.weights[:, :, None] * self.vertices[:, None]).reshape(len(vertices), -1)

    def columns(self, part: Part) -> Bool[np.ndarray, " column"]:
        """Those of its joints, and of any tip beyond them."""
        tips = ~np.isin(self.joints, self.parents) & np.isin(self.parents[self.joints], part.joints)
        return np.isin(self.joints, part.joints) | tips

    def lowest(self, pose: FramePose) -> tuple[JointPositions, Float[np.ndarray, "frame column joint"]]:
        """The points, and their skin weights."""
        transforms = pose.transforms[..., :3, :]
        heights = transforms[:, :, 1].reshape(len(transforms), -1).astype(np.float32) @ self._skinning.T
        chosen = np.column_stack([members[heights[:, members].argmin(axis=1)] for members in self._members])
        blends = (self.weights[chosen] @ transforms.reshape(*transforms.shape[:2], -1)).reshape(*chosen.shape, 3, 4)
        return np.matvec(blends, self.vertices[chosen]), self.weights[chosen]
