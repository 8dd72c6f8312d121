"""Letting the joint network judge masks. A mask is whole when the body that it implies has nothing more in the picture.

SAM's proposals for a person are as often a face, or all but a shirt or the boots. The joints that the network puts
outside such a mask are the prompts that find the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Bool, Float

from fourd_core.backbones.compact.backbone import CompactBackbone
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Image, Mask, mask_iou
from fourd_core.joints.estimator import JointEstimator
from fourd_core.masks.components import deepest_point
from fourd_core.masks.sam import EncodedImage, Sam
from fourd_core.runtime.features import Dinov2
from fourd_core.runtime.hub import shipped
from fourd_core.skeleton.body_plans import BODY_PLANS, HUMAN, PLAN_NAMES, BodyPlan
from fourd_core.skeleton.tracks import PLAIN_PLAN

MIN_BODY_PROBABILITY = 0.6
MIN_GROWN_PROBABILITY = 0.3
"""A head alone may be no likelier than this. What grows from so doubtful a start must be plainly a body."""
ROUNDS, JUDGED = 4, 4
"""A mask grows so many times at most, and each time so many candidates are judged."""
MIN_GROWTH, MIN_KEPT = 0.01, 0.9
"""A candidate adds this share of the mask's area, apart from a thin rim, and holds this share of the mask."""
RIM = 0.03
"""As a share of the root of the mask's area."""
STABLE, MIN_STABILITY = 0.6, 0.4
PLAIN_RATIO, DOUBTFUL_RATIO, CONFIDENCE_SLACK = 0.99, 1.4, 0.05
"""A candidate replaces the mask if its score is so many times the mask's. It is doubtful if it is unstable, or if its
joints are less sure by more than the slack, as when it takes in someone else's hand."""
CHEST, HEAD, TOP = HUMAN.indices("Spine2", "Head", "HeadTop_End")
BOX_MARGINS = (0.04, 0.15)
OVERSHOOT = 0.3
"""A limb's end is also probed this far beyond its last main joint, as a share of the bone before that."""


@dataclass(frozen=True)
class BodyReading:
    """What the network makes of one mask, as a person or as a quadruped, whichever is likelier."""

    mask: Mask
    plan: BodyPlan
    probability: float
    pixels: Float[np.ndarray, "joint 2"]
    confidences: Float[np.ndarray, " joint"]
    in_view: Float[np.ndarray, " joint"]
    mean_confidence: float

    @property
    def is_body(self) -> bool:
        return self.probability > MIN_BODY_PROBABILITY

    @property
    def score(self) -> float:
        """How many joints it shows, each counting for more if it is surely placed.

        What is plainly a body gains nothing from a higher probability, which flowers behind a dog's ear can give.
        """
        return min(self.probability, PLAIN_PLAN) * float(self.in_view @ (0.3 + self.confidences))

    def outside(self, points: Float[np.ndarray, "point 2"]) -> Bool[np.ndarray, " point"]:
        """Which points are in the picture and not on the mask."""
        columns, rows = points.clip(0, np.array(self.mask.shape[::-1]) - 1).astype(int).T
        return ~self.mask[rows, columns] & (np.abs(points - np.column_stack([columns, rows])) <= 1).all(axis=1)

    @property
    def missing(self) -> Float[np.ndarray, "point 2"]:
        """The joints that are out of view, though they are in the picture and next to one that is in view."""
        parents, children = self.plan.bones.T
        seen = self.in_view > 0.5
        edges = np.append(parents[seen[children] & ~seen[parents]], children[seen[parents] & ~seen[children]])
        points = self.pixels[np.unique(edges)]
        if self.plan is HUMAN and not seen[CHEST]:  # A face alone says little of where its chest is.
            points = np.vstack([points, 2 * self.pixels[HEAD] - self.pixels[TOP]])
        return points[self.outside(points)]


@dataclass(frozen=True)
class BodyJudge:
    estimator: JointEstimator

    def read(self, image: Image, mask: Mask) -> BodyReading:
        camera = Camera.from_fov(*mask.shape[::-1])
        crop = self.estimator.backbone.crop(image, mask, camera)
        estimate = self.estimator.read(crop)
        probability, name = max((float(estimate.plan_probabilities[PLAN_NAMES.index(x)]), x) for x in BODY_PLANS)
        plan = BODY_PLANS[name]
        pixels = camera.project(estimate.in_camera_frame(crop)[0][plan.rows])[:, :2]
        confidences, in_view = estimate.confidences[plan.rows], estimate.in_view[plan.rows]
        return BodyReading(mask, plan, probability, pixels, confidences, in_view, estimate.mean_confidence(plan))

    def is_person(self, image: Image, mask: Mask) -> bool:
        return bool(mask.any()) and (found := self.read(image, mask)).plan is HUMAN and found.probability > PLAIN_PLAN


@lru_cache(1)
def load_judge(dinov2: Dinov2) -> BodyJudge:
    """The shipped network, on single frames, wherever `dinov2` is."""
    return BodyJudge(JointEstimator(CompactBackbone(shipped("weights"), dinov2, dinov2.device), window_frames=1))


def whole_body(mask: Mask, image: Image, encoded: EncodedImage, sam: Sam, judge: BodyJudge) -> Mask:
    """A person's or a quadruped's mask, grown for as long as that shows more of a body. Any other stays as it is."""
    if not mask.any() or (reading := judge.read(image, mask)).probability < MIN_GROWN_PROBABILITY:
        return mask
    doubtful = not reading.is_body
    for _ in range(ROUNDS):
        larger = [(stability, judge.read(image, mask)) for stability, mask in _distinct(_larger(reading, encoded, sam))]
        kept = [(stability, each) for stability, each in larger if _is_more_of(reading, each, stability)]
        if not kept:
            break
        # Scattered specks of a body score nearly as well as all of it, so the area counts a little too.
        _, reading = max(kept, key=lambda pair: pair[0] * pair[1].score * pair[1].mask.sum() ** 0.25)
    return mask if doubtful and reading.probability < PLAIN_PLAN else reading.mask


def _is_more_of(reading: BodyReading, larger: BodyReading, stability: float) -> bool:
    plain = stability > STABLE and larger.mean_confidence > reading.mean_confidence - CONFIDENCE_SLACK
    return larger.plan is reading.plan and larger.score > reading.score * (PLAIN_RATIO if plain else DOUBTFUL_RATIO)


def _larger(reading: BodyReading, encoded: EncodedImage, sam: Sam) -> Iterator[tuple[float, Mask]]:
    """The stablest first. SAM is asked for the object that has the joints and the points beyond, and for its box."""
    mask, centre, missing = reading.mask, deepest_point(reading.mask), reading.missing
    ends, before = (reading.pixels[reading.plan.indices(*reading.plan.limb_joints[start:][:2])] for start in (-2, -4))
    beyond = ends + OVERSHOOT * (ends - before)
    feet_seen = reading.in_view[reading.plan.indices(*reading.plan.limb_joints[-2:])] > 0.5
    probes = np.vstack([missing, beyond[feet_seen & reading.outside(beyond)]])
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    corners = np.vstack([missing, (x, y), (x + width, y + height)])
    box = np.array([corners.min(axis=0), corners.max(axis=0)])
    boxes = box + np.multiply.outer(BOX_MARGINS, [[-1], [1]]) * np.ptp(box, axis=0).max()
    proposals = sam.propose_in_boxes(encoded, boxes.clip(0, mask.shape[::-1]), centre)
    if len(probes):
        proposals += sam.propose_with_all(encoded, np.vstack([centre, probes]))
    rim = np.ones((int(RIM * np.sqrt(mask.sum())) + 2,) * 2, np.uint8)
    for proposal in sorted(proposals, key=lambda proposal: -proposal.stability):
        if proposal.stability > MIN_STABILITY and (larger := proposal.mask(mask.shape))[mask].mean() > MIN_KEPT:
            added = cv2.morphologyEx((larger & ~mask).view(np.uint8), cv2.MORPH_OPEN, rim)
            if added.sum() > MIN_GROWTH * mask.sum():
                yield proposal.stability, larger


def _distinct(candidates: Iterator[tuple[float, Mask]]) -> list[tuple[float, Mask]]:
    kept: list[tuple[float, Mask]] = []
    for stability, mask in candidates:
        if all(mask_iou(mask, other) < 0.97 for _, other in kept):
            kept.append((stability, mask))
        if len(kept) == JUDGED:
            break
    return kept
