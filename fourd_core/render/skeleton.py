"""Named joints drawn over a picture."""

import cv2
import numpy as np
from jaxtyping import Float

from fourd_core.geometry.crop import Image
from fourd_core.skeleton.body_plans import BodyPlan, side_of

SIDE_COLORS = {"left": (255, 140, 30), "right": (40, 170, 255)}
SPINE_COLOR, OUTLINE_COLOR = (255, 255, 255), (30, 30, 30)
CONFIDENT = 0.5
SUBPIXEL_BITS = 4


def draw_skeleton(
    image: Image, plan: BodyPlan, pixels: Float[np.ndarray, "joint 2"], confidences: Float[np.ndarray, " joint"]
) -> Image:
    """The subject's left is orange and its right is blue. A confident joint has a dot, and one with none no bone."""
    canvas, options = np.array(image), {"lineType": cv2.LINE_AA, "shift": SUBPIXEL_BITS}
    points = ((pixels.clip(-1e4, 1e4) - 0.5) * 2**SUBPIXEL_BITS).round().astype(int).tolist()
    colors = [SIDE_COLORS.get(side_of(name), SPINE_COLOR) for name in plan.joints]
    for parent, child in plan.bones[(confidences[plan.bones] > 0).all(axis=1)]:
        for color, thickness in ((OUTLINE_COLOR, 2), (colors[child], 1)):
            cv2.line(canvas, points[parent], points[child], color, thickness, **options)
    for joint in np.flatnonzero(confidences >= CONFIDENT):
        cv2.circle(canvas, points[joint], 2 << SUBPIXEL_BITS, colors[joint], cv2.FILLED, **options)
    return canvas
