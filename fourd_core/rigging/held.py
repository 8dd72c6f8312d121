"""Whether a person holds something that their rig leaves out, such as a racket or a club.

It may be in the mask, or be missing from that too. Then, before a still camera, it differs from the other frames.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Image, Mask
from fourd_core.render.raster import depth_peel
from fourd_core.rigging.observation import ObservedClip
from fourd_core.rigging.template import evenly_spaced
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN

HANDS = HUMAN.indices("LeftHand_End", "RightHand_End")
FRAMES, MIN_SHARE = 9, 0.4
"""It must be seen in this share of so many frames."""
HEIGHT, MAX_SIDE = 240, 800
"""In pixels. Pictures are scaled down until the person would stand no taller, and they are no larger."""
MARGIN, GRIP, MIN_REACH = 0.025, 0.1, 0.1
"""In the person's heights: how far outside the rig's outline it begins, how near to a hand, and where it ends."""
MAX_AREA = 0.04
"""In squares of that height. What is larger is another subject."""
DARKEST_SHADOW = 0.45
CHANGE, MAX_CHANGED = 22, 0.06
"""A pixel has changed if it is this far from its median, out of 255. If a larger share has, the camera moves."""


@dataclass(frozen=True)
class _View:
    image: Image
    mask: Mask
    covered: Mask
    hands: Float[np.ndarray, "2 2"]
    height: float
    """The person's, in these pixels."""


def holds_something(asset: RiggedAsset, clip: ObservedClip) -> bool:
    views = list(_views(asset, clip))
    changes = _changes(views)
    return bool(np.mean([_shows_it(view, changed) for view, changed in zip(views, changes, strict=True)]) > MIN_SHARE)


def _views(asset: RiggedAsset, clip: ObservedClip) -> Iterator[_View]:
    joints, scale = asset.motion.in_world(asset.parents)[1], 0.0
    for position in evenly_spaced(len(clip.meshed_frames), FRAMES):
        seen, frame = clip.observations(position), clip.meshed_frames[position]
        height = float(np.ptp(asset.joints[:, 1]) * seen.camera.focal / -seen.origin[2])
        scale = scale or min(HEIGHT / height, MAX_SIDE / max(seen.mask.shape), 1)
        camera = Camera(round(seen.camera.width * scale), round(seen.camera.height * scale), seen.camera.focal * scale)
        image, mask = (
            cv2.resize(each, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
            for each in (seen.image, seen.mask.view(np.uint8))
        )
        covered = depth_peel(asset.pose(frame).transformed(translation=seen.origin), camera).faces[..., 0] >= 0
        yield _View(image, mask > 0, covered, camera.project(joints[frame, HANDS] + seen.origin)[:, :2], height * scale)


def _changes(views: list[_View]) -> Bool[np.ndarray, "frame height width"]:
    """Against each pixel's median over the frames in which it is background."""
    images, hidden = np.array([view.image for view in views]), np.array([view.mask | view.covered for view in views])
    ordered, counts = np.sort(images | hidden[..., None] * np.uint8(255), axis=0), (~hidden).sum(axis=0)
    background = np.take_along_axis(ordered, (counts // 2).clip(max=len(views) - 1)[None, ..., None], axis=0)[0]
    changes = np.array([_changed(image, background) for image in images]) & ~hidden & (counts > 2)
    return changes & (changes.mean(axis=(1, 2), keepdims=True) < MAX_CHANGED)


def _changed(image: Image, background: Image) -> Mask:
    """Less shadows, which are broad and only darken it."""
    shade = cv2.split((image + np.float32(8)) / (background + np.float32(8)))
    least, most = np.minimum.reduce(shade), np.maximum.reduce(shade)
    shadow = ((least > DARKEST_SHADOW) & (most < 0.95) & (most - least < 0.12)).view(np.uint8)
    shadow = cv2.dilate(cv2.erode(shadow, None), None, iterations=2)
    return (np.maximum.reduce(cv2.split(cv2.absdiff(image, background))) > CHANGE) & (shadow == 0)


def _shows_it(view: _View, changed: Mask) -> bool:
    outside = cv2.distanceTransform((~view.covered).view(np.uint8), cv2.DIST_L2, 3) / view.height
    labels = cv2.connectedComponents(cv2.dilate((view.mask | changed).view(np.uint8), None) * (outside > MARGIN))[1]
    rows, columns = np.nonzero(labels)
    from_hands = np.linalg.norm(np.column_stack([columns, rows])[:, None] - view.hands, axis=2).min(axis=1)
    pieces = labels[rows, columns]
    held = np.intersect1d(pieces[from_hands < GRIP * view.height], pieces[outside[rows, columns] > MIN_REACH])
    return bool((np.bincount(pieces)[held] < MAX_AREA * view.height**2).any())
