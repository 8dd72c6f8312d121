"""Our SAM 2.1, against that of `transformers` on the same weights."""

import cv2
import numpy as np
import pytest
import torch
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

from fourd_core.masks.image_encoder import encode_image
from fourd_core.masks.mask_decoder import BOTTOM_RIGHT, POSITIVE_POINT, TOP_LEFT, decode_masks, embed_points
from fourd_core.masks.sam import Sam
from fourd_core.masks.tracker import Tracker
from fourd_core.masks.tracking_crop import TrackingCrop
from fourd_core.runtime.features import load_pretrained, normalise_images
from fourd_core.runtime.hub import SAM2, fetch
from tests.clips import walk

SIZE = 192


@pytest.fixture(scope="module")
def sam():
    return Sam(fetch(SAM2), torch.device("cpu"), torch.float32).layers


@pytest.fixture(scope="module")
def library():
    config = Sam2VideoConfig.from_pretrained(fetch(SAM2))
    config.image_size = config.prompt_encoder_config.image_size = SIZE
    config.vision_config.backbone_feature_sizes = [[SIZE // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [SIZE // 16] * 2
    return load_pretrained(Sam2VideoModel, fetch(SAM2), config=config)


def pixels(frame, size=(SIZE, SIZE)):
    return normalise_images(cv2.resize(walk().pictures[frame][..., :3], size)[None])


def encoded(sam, pixels):
    return encode_image(sam, pixels.permute(0, 2, 3, 1))


@torch.inference_mode()
def test_the_encoder_is_the_librarys_on_a_picture_that_is_not_square(sam, library):
    ours, theirs = encoded(sam, pixels(0, (256, 96))), library.get_image_features(pixels(0, (256, 96)))
    for level, expected in zip([*ours.fine, ours.tokens], theirs.fpn_hidden_states, strict=True):
        torch.testing.assert_close(level.flatten(1, 2).transpose(0, 1), expected, atol=1e-3, rtol=0)


@torch.inference_mode()
def test_prompts_are_decoded_as_in_the_library(sam, library, rng):
    image, points = encoded(sam, pixels(0)), torch.tensor(rng.uniform(0, SIZE, (2, 3, 2))).float()
    labels = [TOP_LEFT, BOTTOM_RIGHT, POSITIVE_POINT]
    ours = decode_masks(sam, image, embed_points(sam, (points + 0.5) / SIZE, labels))
    sparse, dense = library.get_prompt_embeddings(points[None], torch.tensor([[labels] * 2]))
    tokens, *fine = (grid.permute(0, 3, 1, 2) for grid in (image.tokens, *image.fine))
    theirs = library.mask_decoder(tokens, library.get_image_wide_positional_embeddings(), sparse, dense, True, fine)
    for value, expected in zip(vars(ours).values(), theirs, strict=True):
        torch.testing.assert_close(value, expected[0], atol=2e-3, rtol=0)


@torch.inference_mode()
def test_the_tracker_is_the_librarys_on_a_square(sam, library, monkeypatch):
    monkeypatch.setattr("fourd_core.masks.tracker.SQUARE", SIZE // 16)
    frames = [pixels(frame) for frame in range(4)]
    mask = torch.from_numpy(cv2.resize(walk().masks[0].astype(np.float32), (SIZE, SIZE)) > 0.5)
    session = Sam2VideoInferenceSession(dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(0), 0, mask[None, None])
    session.obj_with_new_inputs = [0]
    expected = [library(session, frame_idx=index, frame=frame).pred_masks for index, frame in enumerate(frames)]
    tracker = Tracker(sam, encoded(sam, frames[0]), mask[None, ..., None].float())
    for frame, logits in zip(frames[1:], expected[1:], strict=True):
        assert logits.max() > 0
        assert (tracker.track(encoded(sam, frame)) - logits).abs().mean() < 0.05  # It rounds memories to bfloat16.


def test_the_crop_has_the_subjects_shape_shrinks_slowly_and_opens_when_it_is_lost():
    tall, speck, empty = np.zeros((3, 480, 854), bool)
    tall[100:400, :60], speck[200:210, 20:30] = True, True
    crop = TrackingCrop.around(tall)
    assert (tall[crop.box].sum(), crop.size[0] < crop.size[1]) == (tall.sum(), True)
    assert tall[TrackingCrop.around(speck, crop).box].size > 0.9 * tall[crop.box].size
    assert tall[TrackingCrop.around(empty, crop).box].shape == tall.shape
