import cv2
import numpy as np
import pytest

from fourd_core import GenerateSettings
from fourd_core.formats.images import read_mask
from fourd_core.masks.bodies import load_judge, whole_body
from fourd_core.masks.prompts import likeliest_subject, person_with
from fourd_core.masks.segmentation import load_models
from fourd_core.pipelines.mask_editing import prepare_masks
from fourd_core.pipelines.stages import read_clip
from fourd_core.progress import silent
from fourd_core.render.shading import alpha_composite
from fourd_core.runs.output import open_output
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.webcam_demo import webcam_clip
from tests.clips import iou, save_frames
from tests.close_ups import WAIST_UP, WEBCAM, WHOLE, filmed, waving

pytestmark = pytest.mark.slow


def in_a_room(picture):
    wall = cv2.resize(np.random.default_rng(0).uniform(90, 200, (4, 5, 3)), picture.shape[1::-1])
    return alpha_composite(picture, wall)


def test_a_mask_of_the_head_grows_to_the_whole_person_at_the_pictures_edge(data):
    (picture,), (pose,) = filmed(waving(data)[:1], WAIST_UP)
    image, truth, (sam, dinov2) = in_a_room(picture), picture[..., 3] > 127, load_models(GenerateSettings(), silent)
    x, y, _ = WEBCAM.project(pose.joints[HUMAN.indices("Neck")])[0].astype(int)
    head = np.zeros_like(truth)
    head[:y, x - 28 : x + 28] = truth[:y, x - 28 : x + 28]
    assert (
        iou(head, truth) < 0.3 < 0.9 < iou(whole_body(head, image, sam.encode(image), sam, load_judge(dinov2)), truth)
    )


def test_a_whole_dog_does_not_grow_into_the_flowers_behind_its_ear(data, tmp_path):
    clip, (sam, dinov2) = data / "videos" / "davis_libby", load_models(GenerateSettings(), silent)
    with open_output(tmp_path) as folder:
        frames = read_clip(folder, clip / "video.mp4", GenerateSettings(), silent)
        ((index, mask),) = likeliest_subject(frames, sam, dinov2, load_judge(dinov2), silent).items()
    truth = read_mask(sorted((clip / "masks").iterdir())[index], *mask.shape[::-1])
    assert iou(mask, truth) > 0.87


@pytest.mark.parametrize("background", ["transparent", "room"])
def test_a_second_person_is_named_by_a_point_that_picks_them(data, tmp_path, background):
    near, far = (filmed(waving(data)[:1], np.add(WHOLE, shift))[0][0] for shift in ((-0.6, 0, 0), (0.9, 0, -0.8)))
    both, people = np.maximum(near, far), [picture[..., 3] > 127 for picture in (near, far)]
    source = save_frames(tmp_path / "in", [both if background == "transparent" else in_a_room(both)])
    first = prepare_masks(source, tmp_path / "out", GenerateSettings(), silent)
    other = int(iou(first.mask(0), people[0]) > 0.8)
    assert iou(first.mask(0), people[1 - other]) > 0.8
    (point,) = first.other_subjects
    assert (
        iou(prepare_masks(source, tmp_path / "out", GenerateSettings(point=point), silent).mask(0), people[other]) > 0.8
    )


def test_a_waving_hand_gives_way_to_its_person():
    (image,), (sam, dinov2) = webcam_clip(np.zeros(1), cells=120), load_models(GenerateSettings(), silent)
    hand = np.zeros(image.shape[:2], bool)
    hand[215:270, 150:190] = True
    person = person_with(hand, image, sam.encode(image), sam, dinov2, load_judge(dinov2))
    assert person[[140, 400], 390].all() and person[hand].all() and not person[:, 580:].any()
