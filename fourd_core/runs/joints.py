"""Joint tracks: the stage that keeps them in `work/`, and `joints.csv`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.migrations import migrate_joints
from fourd_core.formats.stage_store import StageStore
from fourd_core.formats.tables import write_table
from fourd_core.geometry.camera import Camera
from fourd_core.skeleton.body_plans import HUMAN, PLAN_NAMES, QUADRUPED, BodyPlan
from fourd_core.skeleton.contacts import Times, frame_rate
from fourd_core.skeleton.tracks import JointTracks

COLUMNS = ("frame", "time", "joint", "x", "y", "z", "u", "v", "confidence")
RIDDEN_RATIO = 0.3
"""Of a quadruped's probability to a person's. For a person alone it is under a tenth."""
IN_VIEW_SECONDS = 0.06
"""The smoothing of the probability that a joint is in view."""


@dataclass(frozen=True)
class RawJoints:
    """For each frame that has a subject, every body plan's joints."""

    positions: Float[np.ndarray, "frame joint 3"]
    """In the camera frame, scaled so that the subject's centroid is at a depth of 1 along `axes`."""
    axes: Float[np.ndarray, "frame 3"]
    """The direction in which each frame's crop looks."""
    confidences: Float[np.ndarray, "frame joint"]
    in_view: Float[np.ndarray, "frame joint"]
    contacts: Float[np.ndarray, "frame joint"]
    """These three are probabilities. Only a person has contacts."""
    plan_probabilities: Float[np.ndarray, "frame plan"]
    facings: Float[np.ndarray, "frame facing 3"]
    landmarks: Float[np.ndarray, "frame landmark 3"]
    """In the camera frame, as `positions` are."""

    @property
    def body_plan(self) -> str:
        """The likeliest over the whole clip. What is partly a person and partly a quadruped is a ridden animal.

        It has to be so in most frames, since someone who bends to the floor passes for a quadruped in a few.
        """
        likeliest = PLAN_NAMES[self.plan_probabilities.mean(axis=0).argmax()]
        usual = dict(zip(PLAN_NAMES, np.median(self.plan_probabilities, axis=0), strict=True))
        ridden = likeliest == HUMAN.name and usual[QUADRUPED.name] > RIDDEN_RATIO * usual[HUMAN.name]
        return QUADRUPED.name if ridden else likeliest

    def tracks(self, plan: BodyPlan, camera: Camera, times: Times) -> JointTracks:
        """That plan's, still in the camera frame, with the network's own guesses at those out of view."""
        positions = self.positions[:, plan.rows].astype(float)
        pixels = camera.project(positions.reshape(-1, 3))[:, :2].reshape(len(positions), -1, 2)
        likely = gaussian_filter1d(self.in_view[:, plan.rows], IN_VIEW_SECONDS * frame_rate(times), axis=0) > 0.5
        in_view = likely & ((pixels >= 0) & (pixels <= (camera.width, camera.height))).all(axis=2)
        confidences, facings = self.confidences[:, plan.rows].astype(float), self.facings * (plan is HUMAN)
        face = self.landmarks[:, plan.landmark_rows].astype(float)
        contacts = self.contacts[:, plan.rows] if plan is HUMAN else np.ones_like(confidences)
        assumed, chances = np.zeros_like(in_view), self.plan_probabilities[:, PLAN_NAMES.index(plan.name)]
        return JointTracks(plan, positions, pixels, confidences, in_view, assumed, facings, face, contacts, chances)


class JointStore(StageStore):
    def write(self, joints: RawJoints) -> None:
        self._write_arrays("joints.safetensors", {name: np.float32(array) for name, array in asdict(joints).items()})

    def read(self) -> RawJoints:
        return RawJoints(**migrate_joints(self._arrays("joints.safetensors")))

    def write_prediction(self, index: int, latents: np.ndarray) -> None:
        self._write_arrays(f"{index:05d}.latents", {"latents": latents})

    def predictions(self, frames: Sequence[int]) -> Sequence[np.ndarray]:
        """The clean latents that the network predicted from pure noise."""
        return LazySequence(lambda index: self._arrays(f"{index:05d}.latents")["latents"], frames)


def write_joints_csv(path: Path, tracks: JointTracks, times: Sequence[float]) -> None:
    def rows() -> Iterator[dict[str, object]]:
        for frame, time in enumerate(times):
            numbers = [
                tracks.positions[frame].round(5),
                tracks.pixels[frame].round(2),
                tracks.confidences[frame].round(3),
            ]
            for name, values in zip(tracks.plan.joints, np.column_stack(numbers).tolist(), strict=True):
                yield dict(zip(COLUMNS, (frame, round(time, 6), name, *values), strict=True))

    write_table(path, COLUMNS, rows())
