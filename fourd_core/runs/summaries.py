"""What the report says of the rig and of the path."""

from dataclasses import dataclass

from fourd_core.trajectory.measurements import Measurements

Triple = tuple[float, float, float]

MAX_ERROR = 50
"""In per cent."""


@dataclass(frozen=True)
class Rig:
    """The rigged asset's size, and how well it fits the clip."""

    faces: int
    joints: int
    key_frame: int
    """The frame that a generic rig's mesh comes from, or that a named rig's face is painted from."""
    mean_overlap: float
    """The IoU of its silhouette and the mask, over the frames that have a subject."""
    psnr: float
    """Of its texture against the picture, inside the mask, in decibels."""
    lost_frames: tuple[int, ...]
    """Those in which it does not follow the subject."""
    warnings: tuple[str, ...]
    skeleton: str
    """human or quadruped, whose joints have names; or generic, whose bones are found from the motion."""
    reason: str
    """Why it has that skeleton, in one sentence."""


@dataclass(frozen=True, kw_only=True)
class PathSummary(Measurements):
    """The camera, the ground, and the measurements of the subject's travel."""

    mean_overlap: float
    """Over the frames that have a subject."""
    unit: str
    """`metre` where the subject's height was given, and else `height`: the subject's own height is 1."""
    scale: float
    """`unit`s in one unit of `meshes/`."""
    fov: float
    """Vertical, in degrees."""
    aspect: float
    """The picture's width over its height."""
    fov_source: str
    """`given`, `metadata`, `fitted` or `assumed`."""
    camera_moves: bool | None
    """None where the background is too plain to tell."""
    up: Triple
    camera_height: float
    """The ground's normal in the first frame's camera frame, and that camera's distance above it."""
    ground_source: str
    """`fitted` to the contacts, the posture and the picture's verticals, or `assumed` to be level with the camera."""
    warnings: tuple[str, ...]
    height: float
    """The subject's, in `unit`s. Every other length is in proportion to it."""
    travel_source: str
    """`picture` where the camera was tracked or taken to be still, and `feet` where only they show the travel."""
    typical_errors: dict[str, float]
    """Of those made, in per cent, and of the knees in degrees: from this clip's evidence, given the height."""

    def is_measured(self, name: str) -> bool:
        """Whether that figure was made, and is not mostly error."""
        return getattr(self, name) is not None and self.typical_errors.get(name, 0) <= MAX_ERROR
