"""Prompting SAM for the key mask that tracking starts from: with a click, with saliency, or to correct a mask."""

from collections.abc import Iterator

import cv2
import numpy as np

from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.crop import Image, Mask, mask_iou
from fourd_core.masks.bodies import STABLE, BodyJudge, whole_body
from fourd_core.masks.components import connected_components, deepest_point, with_margin
from fourd_core.masks.saliency import SIDE, SaliencyMap, appearance_saliency, saliency_map
from fourd_core.masks.sam import EncodedImage, MaskProposal, Point, Sam
from fourd_core.progress import Progress, with_progress
from fourd_core.runtime.features import Dinov2
from fourd_core.skeleton.tracks import PLAIN_PLAN

CANDIDATE_FRAMES = 4
CANDIDATE_POINTS = 8
NEIGHBOUR_SECONDS = 0.08
MIN_SCORE, CLEAR_SCORE = 0.05, 0.5
"""Below the first, nothing in the clip is taken for a subject. Above the second, no further frame is tried."""
MIN_OTHER_SALIENCY = 0.45
SALIENCY_THRESHOLDS = (0.25, 0.5)
"""Fractions of a proposal's mean saliency. An adjoining region above one may be a part that the proposal lacks."""
MIN_STABILITY_RATIO = 0.9
"""A shadow is as salient as the subject that casts it, but a proposal that includes it is less stable. One below this
must gain more in score than it loses in stability, as a whole person does against the trousers alone."""
MAX_SEPARATE_IOU = 0.3
MAX_PART_SHARE = 0.3
"""Of a person, and of the picture, for a mask that may be only their hand or arm."""


def clicked_subject(frames: FrameStore, index: int, point: Point, sam: Sam, dinov2: Dinov2, judge: BodyJudge) -> Mask:
    """The whole subject under a click. SAM's own first choice is as often a part of it, such as a shirt."""
    image, saliency = sam.encode(picture := frames.image(index)), _frame_saliency(frames, index, dinov2)
    spot = np.array(point) / frames.size * SIDE
    column, row = spot.astype(int).clip(0, SIDE - 1)
    proposals = sam.propose(image, np.vstack([point, _saliency_peaks(saliency, frames.size)]))
    containing = proposals[:3] + [proposal for proposal in proposals[3:] if proposal.logits[row, column] > 0]
    best = _best(proposals, saliency)
    chosen = _refine_with_boxes(image, best, saliency, sam)
    if best is not _best(containing, saliency) and chosen.logits[row, column] <= 0:
        # The click is on another object. If the two touch, the dominant one's saliency would draw it into the mask.
        separate = [each for each in containing if mask_iou(each.logits > 0, chosen.logits > 0) < MAX_SEPARATE_IOU]
        saliency = _without(saliency, chosen.logits > 0)
        chosen = _refine_with_boxes(image, _best(separate or containing, saliency), saliency, sam)
    return whole_body(chosen.mask(image.shape), picture, image, sam, judge)


def likeliest_subject(
    frames: FrameStore, sam: Sam, dinov2: Dinov2, judge: BodyJudge, progress: Progress, any_person: bool = False
) -> dict[int, Mask]:
    """The best candidate on a few frames spread through the clip, since the subject may enter late; or none.

    With `any_person`, the search ends at the first candidate that is plainly a person.
    """
    sampled = sorted({int((i + 0.5) / CANDIDATE_FRAMES * len(frames)) for i in range(CANDIDATE_FRAMES)})
    candidates = []
    for index in with_progress(sampled, "Looking for the subject", len(sampled), progress):
        image, saliency = sam.encode(frames.image(index)), _frame_saliency(frames, index, dinov2)
        proposal = _best(sam.propose(image, _saliency_peaks(saliency, frames.size)), saliency)
        candidates.append((_score(proposal, saliency), index, image, saliency, proposal))
        if candidates[-1][0] > CLEAR_SCORE:
            break
        if (
            any_person
            and candidates[-1][0] > MIN_SCORE
            and judge.is_person(frames.image(index), proposal.mask(image.shape))
        ):
            candidates = candidates[-1:]
            break
    score, index, image, saliency, proposal = max(candidates, key=lambda candidate: candidate[0])
    if score <= MIN_SCORE:
        return {}
    mask = _refine_with_boxes(image, proposal, saliency, sam).mask(image.shape)
    mask = whole_body(mask, frames.image(index), image, sam, judge)
    return {index: person_with(mask, frames.image(index), image, sam, dinov2, judge)}


def person_with(mask: Mask, picture: Image, image: EncodedImage, sam: Sam, dinov2: Dinov2, judge: BodyJudge) -> Mask:
    """A waving hand is all that moves, so it is the most salient. This is the person whose part `mask` is, if any."""
    if not mask.any() or mask.mean() > MAX_PART_SHARE or judge.read(picture, mask).probability > PLAIN_PLAN:
        return mask
    taken = cv2.resize(mask.view(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST) > 0
    saliency = _without(appearance_saliency(picture, dinov2), taken)
    if cv2.GaussianBlur(saliency, (0, 0), 2).max() < MIN_OTHER_SALIENCY:
        return mask
    other = _best(sam.propose(image, _saliency_peaks(saliency, mask.shape[::-1])), saliency).mask(mask.shape)
    person = whole_body(other, picture, image, sam, judge)
    is_part = person[mask].mean() > 0.5 and mask.sum() < MAX_PART_SHARE * person.sum()
    return person | mask if is_part and judge.is_person(picture, person) else mask


def objects_beside(frames: FrameStore, subject: Mask, sam: Sam, dinov2: Dinov2) -> Iterator[Mask]:
    """The salient objects of the first frame, apart from the subject, with the likeliest first."""
    taken = cv2.resize(subject.view(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST) > 0
    saliency = _without(appearance_saliency(frames.image(0), dinov2), taken)
    if cv2.GaussianBlur(saliency, (0, 0), 2).max() > MIN_OTHER_SALIENCY:
        proposals = sam.propose(sam.encode(frames.image(0)), _saliency_peaks(saliency, frames.size))
        stable = (each for each in proposals if each.stability > STABLE)
        yield from (each.mask(subject.shape) for each in sorted(stable, key=lambda each: -_score(each, saliency)))


def correct_mask(image: Image, mask: Mask, point: Point, add: bool, sam: Sam) -> Mask:
    """`mask` with the part under a click added or removed. Adding inside it, or removing outside, changes nothing."""
    column, row = np.clip(point, 0, np.array(mask.shape[::-1]) - 1).astype(int)
    if mask[row, column] == add:
        return mask
    proposals = sorted(sam.propose(sam.encode(image), np.array([point])), key=lambda proposal: -proposal.confidence)
    parts = [proposal.mask(mask.shape) for proposal in proposals]
    area = np.count_nonzero(mask) or mask.size
    changes = [np.count_nonzero(part & (mask != add)) / area for part in parts]
    # The most confident proposal that is neither the whole subject nor the background; or else the smallest change.
    plausible = (part for part, change in zip(parts, changes, strict=True) if 0.002 < change < (1.5 if add else 0.6))
    part = next(plausible, parts[int(np.argmin(changes))])
    return mask | part if add else mask & ~with_margin(part)


def _refine_with_boxes(image: EncodedImage, best: MaskProposal, saliency: SaliencyMap, sam: Sam) -> MaskProposal:
    """A point prompt often misses a head or shoes. Box prompts that include the adjoining salient regions add them."""
    inside, scale = best.logits > 0, np.array(image.shape[1::-1]) / SIDE
    if not inside.any():
        return best
    column, row = deepest_point(inside)
    boxes = []
    for threshold in SALIENCY_THRESHOLDS:
        labels, _ = connected_components(inside | (saliency > threshold * saliency[inside].mean()))
        x, y, width, height = cv2.boundingRect((inside | (labels == labels[row, column])).astype(np.uint8))
        boxes.append([(x, y), (x + width, y + height)])
    boxed = sam.propose_in_boxes(image, np.array(boxes) * scale, ((column + 0.5) * scale[0], (row + 0.5) * scale[1]))
    supersets = [each for each in boxed if (each.logits[inside] > 0).mean() > 0.85]

    def is_stable(proposal: MaskProposal) -> bool:
        outweighs = proposal.stability * _score(proposal, saliency) > best.stability * _score(best, saliency)
        return outweighs or proposal.stability > MIN_STABILITY_RATIO * best.stability

    return _best([best, *filter(is_stable, supersets)], saliency)


def _without(saliency: SaliencyMap, region: Mask) -> SaliencyMap:
    """Nothing is salient in `region`, or at its edge."""
    return saliency * (cv2.dilate(region.astype(np.uint8), np.ones((5, 5), np.uint8)) == 0)


def _frame_saliency(frames: FrameStore, index: int, dinov2: Dinov2) -> SaliencyMap:
    times = np.array(frames.times)
    near = {int(np.abs(times - times[index] - side * NEIGHBOUR_SECONDS).argmin()) for side in (-1, 1)} - {index}
    near = near or {index - 1, index + 1} & set(range(len(frames)))
    return saliency_map(frames.image(index), [frames.image(other) for other in sorted(near)], dinov2)


def _saliency_peaks(saliency: SaliencyMap, size: tuple[int, int]) -> np.ndarray:
    """Saliency maxima after non-maximum suppression, in pixels."""
    remaining, peaks = cv2.GaussianBlur(saliency, (0, 0), 2), []
    for _ in range(CANDIDATE_POINTS):
        peaks.append(cv2.minMaxLoc(remaining)[3])
        cv2.circle(remaining, peaks[-1], SIDE // 16, (0,), cv2.FILLED)
    return (np.array(peaks) + 0.5) / SIDE * size


def _best(proposals: list[MaskProposal], saliency: SaliencyMap) -> MaskProposal:
    return max(proposals, key=lambda proposal: _score(proposal, saliency))


def _score(proposal: MaskProposal, saliency: SaliencyMap) -> float:
    """High for a confident mask that is salient throughout, covers most of the saliency, and avoids the border."""
    inside, energy = proposal.logits > 0, saliency**2
    if not inside.any():
        return 0.0
    coverage = energy[inside].sum() / (energy.sum() + 1e-6)
    border = np.concatenate([inside[1], inside[-2], inside[:, 1], inside[:, -2]]).mean()
    return float(coverage * saliency[inside].mean() ** 0.5 * proposal.confidence**0.5 * (1 - border) ** 4)
