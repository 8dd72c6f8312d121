"""Stretches of the motion library, drawn so that rare poses count, with their true contacts."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.cluster.vq import kmeans2, vq
from scipy.spatial.transform import Rotation

from fourd_core.formats.motion_library import LIBRARY_FPS, LibraryClip, MotionLibrary
from fourd_core.geometry.rotations import between_keys
from fourd_core.skeleton.asset import JointAnimation
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.motion.captures import LocalRotations, facing_front
from fourd_core.synthetic.motion.sampling import ping_pong

CLUSTERS, FITTED_POSES, KEY_EVERY = 400, 12_000, 6
CONTACT_HEIGHTS = {"Hips": 0.24, "Spine2": 0.22, "Head": 0.2, "Hand": 0.12, "Leg": 0.13, "Foot": 0.15, "ToeBase": 0.07}
"""In metres. A joint that is lower than this, and slower than `CONTACT_SPEED`, rests on the floor."""
CONTACT_SPEED = 0.6


@dataclass(frozen=True)
class HumanMotion:
    rotations: LocalRotations
    contacts: Float[np.ndarray, "frame joint"]
    """1 where a joint rests on the floor and 0 where it does not; NaN where that is unknown."""

    @classmethod
    def without_contacts(cls, rotations: LocalRotations) -> "HumanMotion":
        return cls(rotations, np.full(rotations.shape[:2], np.nan))


@dataclass(frozen=True)
class LibrarySampler:
    library: MotionLibrary

    def sample(self, times: Float[np.ndarray, " frame"], rng: np.random.Generator, balanced: bool) -> HumanMotion:
        """Facing +Z. If `balanced`, every cluster of poses is about as likely, and else every moment is."""
        clip, frame = self._keys[rng.choice(len(self._keys), p=self._cluster_weights if balanced else None)]
        return self.play(self.library.clips[clip], frame / LIBRARY_FPS + times)

    def play(self, clip: LibraryClip, times: Float[np.ndarray, " frame"]) -> HumanMotion:
        """Forwards and backwards if the clip is too short, and turned so that the hips face +Z in the middle frame."""
        before, now, after = (self.animation(clip, times + step / LIBRARY_FPS) for step in (-1, 0, 1))
        earlier, positions, later = (each.in_world(HUMAN.parents)[1] for each in (before, now, after))
        slow = np.linalg.norm(later - earlier, axis=2) * LIBRARY_FPS / 2 < CONTACT_SPEED
        limits = np.array([CONTACT_HEIGHTS.get(part_of(name), np.nan) for name in HUMAN.joints])
        contacts = np.where(np.isnan(limits), np.nan, slow & (positions[..., 1] < limits))
        return HumanMotion(facing_front(now.rotations), contacts)

    def animation(self, clip: LibraryClip, times: Float[np.ndarray, " frame"]) -> JointAnimation:
        """On the library's own skeleton, with its travel."""
        places = ping_pong(np.abs(times) * LIBRARY_FPS, len(clip.hips) - 1)
        translations = np.tile(self.library.offsets, (len(times), 1, 1))
        translations[:, 0] = np.column_stack([np.interp(places, range(len(axis)), axis) for axis in clip.hips.T])
        rotations = between_keys(lambda keys: _quaternions(clip.rotation_vectors[keys]), places)
        return JointAnimation(times, rotations, translations)

    @cached_property
    def _keys(self) -> list[tuple[int, int]]:
        clips = self.library.clips
        return [(index, frame) for index, clip in enumerate(clips) for frame in range(0, len(clip.hips), KEY_EVERY)]

    @cached_property
    def _cluster_weights(self) -> Float[np.ndarray, " key"]:
        """Poses are clustered by the limbs' joints and the direction of gravity, in the hips' own axes."""
        vectors = np.concatenate([clip.rotation_vectors[::KEY_EVERY] for clip in self.library.clips])
        offsets = np.broadcast_to(self.library.offsets, vectors.shape)
        rotations, positions = JointAnimation(np.arange(len(vectors)), _quaternions(vectors), offsets).in_world(
            HUMAN.parents
        )
        limbs = (positions[:, HUMAN.indices(*HUMAN.limb_joints)] - positions[:, :1]) @ rotations[:, 0]
        features, rng = np.hstack([limbs.reshape(len(limbs), -1), rotations[:, 0, 1]]), np.random.default_rng(0)
        some = rng.permutation(features)[:FITTED_POSES]
        with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
            centres, _ = kmeans2(some, min(CLUSTERS, len(some)), minit="points", seed=rng)
        clusters, distances = vq(features, centres)
        weights = (distances + 0.05) / np.bincount(clusters)[clusters]  # A cluster's outliers are rarer still.
        return weights / weights.sum()


def part_of(joint: str) -> str:
    """A person's joint without its side."""
    return joint.removeprefix("Left").removeprefix("Right")


def _quaternions(vectors: Float[np.ndarray, "frame joint 3"]) -> Float[np.ndarray, "frame joint 4"]:
    return Rotation.from_rotvec(vectors.reshape(-1, 3)).as_quat().reshape(len(vectors), -1, 4)
