"""People and quadrupeds other than the subject, so that the user can be told of them and pick one."""

from collections.abc import Iterable

from fourd_core.geometry.crop import Image, Mask, mask_iou
from fourd_core.masks.bodies import BodyJudge
from fourd_core.masks.components import deepest_point

MIN_AREA_SHARE, MIN_AREA = 0.08, 24**2
"""Of the subject's area, and in pixels. One who is smaller is in the background."""
MAX_OVERLAP = 0.2
"""Of a candidate's area, with the subject and with those already found."""
MAX_JUDGED = 4
MIN_PROBABILITY, MIN_CONFIDENCE = 0.85, 0.36


def other_subjects(image: Image, subject: Mask, candidates: Iterable[Mask], judge: BodyJudge) -> list[tuple[int, int]]:
    """A pixel on each. The likeliest `candidates` come first."""
    taken, judged, points = subject.copy(), list[Mask](), []
    for mask in candidates:
        if mask.sum() < max(MIN_AREA_SHARE * subject.sum(), MIN_AREA) or taken[mask].mean() > MAX_OVERLAP:
            continue
        if len(judged) == MAX_JUDGED or any(mask_iou(mask, other) > 0.8 for other in judged):
            continue
        judged.append(mask)
        reading = judge.read(image, mask)
        if reading.probability > MIN_PROBABILITY and reading.mean_confidence > MIN_CONFIDENCE:
            points.append(deepest_point(mask & ~taken))
            taken |= mask
    return points
