"""SAM 2.1: masks from points on one frame, and tracking a mask through others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from jaxtyping import Float

from fourd_core.geometry.crop import Image, Mask
from fourd_core.masks.components import clean_mask
from fourd_core.masks.frame_skipping import track_with_skipping
from fourd_core.masks.image_encoder import ImageFeatures, encode_image
from fourd_core.masks.mask_decoder import BOTTOM_RIGHT, POSITIVE_POINT, TOP_LEFT, decode_masks, embed_points
from fourd_core.masks.tracker import Tracker
from fourd_core.masks.tracking_crop import COARSE_TOKENS, TOKENS, TrackingCrop
from fourd_core.runtime.features import normalise_images
from fourd_core.runtime.pretrained import Layers

SIZE = 512
"""Of a whole picture that is prompted: half the size that SAM was trained at, and a quarter of the work."""
SHAPES = {"vision_encoder.backbone.blocks.10.proj.weight": (768, 384), "occlusion_spatial_embedding_parameter": (1, 64)}
INT8_LAYERS = ("vision_encoder.backbone.blocks.", "memory_attention.layers.", "memory_encoder.memory_fuser.")

Point = tuple[float, float]


@dataclass(frozen=True)
class MaskProposal:
    logits: Float[np.ndarray, "row column"]
    """Over the whole picture, resized to a square."""
    confidence: float

    @property
    def stability(self) -> float:
        """The confidence times SAM's stability score: the IoU of the logits thresholded at +1 and at -1."""
        return self.confidence * int((self.logits > 1).sum()) / max(int((self.logits > -1).sum()), 1)

    def mask(self, shape: tuple[int, ...]) -> Mask:
        return clean_mask(cv2.resize(self.logits, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC) > 0)


@dataclass(frozen=True)
class EncodedImage:
    features: ImageFeatures
    shape: tuple[int, ...]


class Sam:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype, int8: bool = False) -> None:
        """`int8` is for tracking alone. In a picture that is prompted, a small change may choose another proposal."""
        self._like = torch.empty(0, device=device, dtype=dtype)
        self.layers = Layers.read(folder, "SAM 2.1 tiny", SHAPES, self._like)
        self._tracking = self.layers.with_int8(*INT8_LAYERS) if int8 else self.layers

    def encode(self, image: Image) -> EncodedImage:
        return EncodedImage(self._encode(self.layers, image, (SIZE, SIZE)), image.shape)

    def propose(self, image: EncodedImage, points: Float[np.ndarray, "point 2"]) -> list[MaskProposal]:
        """Three proposals for each point: roughly a detail, a part and the whole."""
        return self._decode_prompts(image, points[:, None], [POSITIVE_POINT])

    def propose_with_all(self, image: EncodedImage, points: Float[np.ndarray, "point 2"]) -> list[MaskProposal]:
        """Three proposals for one object that contains every point."""
        return self._decode_prompts(image, points[None], [POSITIVE_POINT] * len(points))

    def propose_in_boxes(
        self, image: EncodedImage, boxes: Float[np.ndarray, "box corner 2"], point: Point
    ) -> list[MaskProposal]:
        """Three proposals for the object that contains `point` and fills each box."""
        prompts = np.concatenate([boxes, np.broadcast_to(point, (len(boxes), 1, 2))], axis=1)
        return self._decode_prompts(image, prompts, [TOP_LEFT, BOTTOM_RIGHT, POSITIVE_POINT])

    @torch.inference_mode()
    def _decode_prompts(
        self, image: EncodedImage, prompts: Float[np.ndarray, "prompt point 2"], labels: list[int]
    ) -> list[MaskProposal]:
        points = torch.tensor(prompts / image.shape[1::-1] + 0.5 / SIZE).float().to(self._like.device)
        features = replace(image.features, tokens=image.features.tokens + self.layers["no_memory_embedding"])
        masks = decode_masks(self.layers, features, embed_points(self.layers, points, labels))
        pairs = zip(masks.logits.flatten(0, 1).float().cpu().numpy(), masks.confidences.flatten().tolist(), strict=True)
        return [MaskProposal(*pair) for pair in pairs]

    def propagate(
        self, key_image: Image, key_mask: Mask, images: Iterable[Image], coarse: bool = False
    ) -> Iterator[Mask]:
        """The key mask's subject in each of `images`, in constant memory, tracked in a crop that follows it.

        A `coarse` crop has fewer pixels, and no frame is skipped: optical flow loses a quick hand at a low frame rate.
        """
        tokens = COARSE_TOKENS if coarse else TOKENS
        crop = TrackingCrop.around(key_mask, tokens=tokens)
        with torch.inference_mode():
            prompt = cv2.resize(key_mask[crop.box].astype(np.float32), crop.size, interpolation=cv2.INTER_AREA) > 0.5
            key = self._encode(self.layers, key_image[crop.box], crop.size)
            tracker = Tracker(self._tracking, key, torch.from_numpy(prompt)[None, ..., None].to(self._like))

        @torch.inference_mode()
        def track(image: Image) -> Mask:
            nonlocal crop
            logits, mask = (
                tracker.track(self._encode(self._tracking, image[crop.box], crop.size)),
                np.zeros(image.shape[:2], bool),
            )
            mask[crop.box] = MaskProposal(logits.float().cpu().numpy(), 1.0).mask(mask[crop.box].shape)
            crop = TrackingCrop.around(mask, crop, tokens)
            return mask

        return map(track, images) if coarse else track_with_skipping(track, images)

    @torch.inference_mode()
    def _encode(self, layers: Layers, image: Image, size: tuple[int, int]) -> ImageFeatures:
        method = cv2.INTER_AREA if image.shape[1] > size[0] and image.shape[0] > size[1] else cv2.INTER_LINEAR
        pixels = normalise_images(cv2.resize(image, size, interpolation=method)[None])
        return encode_image(layers, pixels.permute(0, 2, 3, 1).to(self._like))
