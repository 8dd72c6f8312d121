"""Whether each pixel shows the part of a person that the posed body has there. No arm is fitted exactly, so without
this a hand is painted on a hip, and a shirt on an arm."""

import cv2
import numpy as np
from jaxtyping import Bool, Float

from fourd_core.geometry.mesh import Mesh
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.fusion import HAND_REACH
from fourd_core.rigging.observation import Observation
from fourd_core.rigging.texture.skin import TOLERANCE, Color, color_distances
from fourd_core.skeleton.body_plans import HUMAN

ARM_REACH = 0.04
"""How far an arm's edge may be from where it is fitted. The subject is 2 units long."""
MIN_CONTRAST = 20.0
"""By how much a pixel must be nearer to the other part's colour than to its own part's, out of 255."""

Region = Bool[np.ndarray, "side side"]


def own_pixels(body: Body, hands: Color, posed: Mesh, observation: Observation) -> Float[np.ndarray, "side side"]:
    """For each of the crop's pixels, from 0 where it shows another part to 1. `hands` is their colour."""
    faces, image = observation.layers(posed).faces[..., 0], observation.crop.image.astype(np.float32)
    arms, head = ((body.share(root) > 0.5)[posed.faces[:, 0]][faces] & (faces >= 0) for root in ("LeftArm", "Head"))
    rest, scale = (faces >= 0) & ~arms, observation.crop_camera.focal / np.linalg.norm(observation.origin)
    doubts = _across_edges(image, observation.crop_mask, arms, rest, ARM_REACH * scale)

    def near(vertices: np.ndarray, reach: float) -> Region:
        region = np.zeros(faces.shape, np.uint8)
        for x, y, _ in observation.project(posed.vertices[vertices]).clip(-1e4, 1e4):
            cv2.circle(region, (int(x), int(y)), int(reach * scale), 1, -1)
        return region > 0

    shoulder, elbow = body.skeleton.joints[HUMAN.indices("LeftArm", "LeftForeArm"), 0]
    free = (body.share("LeftArm") > 0.5) & (np.abs(body.mesh.vertices[:, 0]) > 0.6 * shoulder + 0.4 * elbow)
    on_hand = body.share("LeftHand") > 0.5
    beside_arm = near(np.flatnonzero(free & ~on_hand), 2 * ARM_REACH) & ~head
    doubted = rest & (beside_arm | near(np.flatnonzero(on_hand)[::16], HAND_REACH) & ~head)
    doubts[doubted] = np.maximum(doubts[doubted], 2 - color_distances(image[doubted], hands) / TOLERANCE)
    return 1 - cv2.dilate(doubts.clip(0, 1), None, iterations=2)


def _across_edges(image: np.ndarray, mask: Region, first: Region, second: Region, reach: float) -> np.ndarray:
    """Above 0 where a pixel of one region is near the other, and is more like the other's pixels further in."""
    apart = [cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3) for region in (second, first)]
    edge = (first & (apart[0] < reach)) | (second & (apart[1] < reach))
    differences, doubts = [], np.zeros(mask.shape, np.float32)
    for region, distances in zip((first, second), apart, strict=True):
        core = (region & mask) * (distances / np.float32(reach)).clip(0, 1) ** 4
        size = (2 * int(1.5 * reach) + 1,) * 2
        sums = cv2.blur(cv2.blur(np.dstack([image * core[..., None], core]), size), size)[edge]
        differences.append(np.linalg.norm(image[edge] - sums[:, :3] / (sums[:, 3:] + 1e-9), axis=1))
    doubts[edge] = np.where(first[edge], 1, -1) * (differences[0] - differences[1]) / MIN_CONTRAST - 0.5
    return doubts
