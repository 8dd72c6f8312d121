import os
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from fourd_core import GenerateSettings, InputError
from fourd_core.formats.images import read_mask
from fourd_core.masks.components import deepest_point
from fourd_core.masks.frame_skipping import track_with_skipping
from fourd_core.pipelines.mask_editing import Click, apply_click, prepare_frames, prepare_masks
from fourd_core.progress import silent
from fourd_core.render.shading import alpha_composite
from fourd_core.runtime.hub import shipped
from fourd_core.synthetic.demos import meadow_clip
from tests.clips import iou, read, save_frames, save_video, walk


@cache
def meadow():
    """The pictures and true masks of a dog in scenery."""
    return tuple(zip(*list(meadow_clip(frames=24, height=216, cells=70))[12::3], strict=True))


@pytest.fixture
def find(tmp_path):
    def masks_of(source, **options):
        source = source if isinstance(source, Path) else save_frames(tmp_path / "frames", source)
        store = prepare_masks(source, tmp_path / "out", GenerateSettings(**options), silent)
        return store.method, [store.mask(index) for index in range(len(store.areas))]

    return masks_of


def worst(found, truth):
    return min(iou(a, b) for a, b in zip(found, truth, strict=True))


def test_given_masks_come_before_alpha_and_follow_the_trim(find, tmp_path):
    given = [mask[:, ::-1] for mask in walk().masks]
    method, masks = find(walk().pictures, masks=save_frames(tmp_path / "masks", given), fps=10, start=0.3)
    assert (method, worst(masks, given[3:])) == ("given", 1)


def test_too_few_masks(find, tmp_path):
    with pytest.raises(InputError, match="only 5 masks for 8 frames"):
        find(walk().pictures, masks=save_frames(tmp_path / "masks", walk().masks[:5]))


def test_alpha(find):
    method, masks = find(walk().pictures)
    assert (method, worst(masks, walk().masks)) == ("alpha", 1)


@pytest.mark.parametrize("color", [(255, 255, 255), (0, 177, 64)])
def test_a_plain_backdrop_through_compression(find, tmp_path, color):
    method, masks = find(save_video(tmp_path / "a.mp4", [alpha_composite(p, np.array(color)) for p in walk().pictures]))
    assert method == "backdrop"
    assert worst(masks, walk().masks) > 0.92


def test_an_opaque_alpha_channel_is_no_mask(find):
    opaque = [np.dstack([alpha_composite(p, np.full(3, 255)), np.full_like(p[..., 3], 255)]) for p in walk().pictures]
    assert find(opaque)[0] == "backdrop"


@pytest.mark.parametrize(("point", "wanted"), [(None, 0), ((300, 50), 1)])
def test_of_two_subjects_the_larger_or_the_clicked_one(find, point, wanted):
    layers = [
        (np.pad(p, ((0, 0), (0, 120), (0, 0))), np.pad(p[::2, ::2], ((0, 100), (240, 0), (0, 0))))
        for p in walk().pictures
    ]
    _, masks = find([large + small for large, small in layers], point=point)
    assert worst(masks, [pair[wanted][..., 3] > 127 for pair in layers]) > 0.97


def on_white(pictures):
    return [alpha_composite(picture, np.full(3, 255)) for picture in pictures]


@pytest.mark.parametrize("logo_height", [10, 60], ids=["small", "larger than the subject"])
def test_a_logo_is_not_the_subject_that_enters_late_and_moves_fast(find, logo_height):
    layers = [np.pad(walk().pictures[i], ((0, 90), (240 * (i % 2), 240 * (1 - i % 2)), (0, 0))) for i in range(3)]
    pictures = on_white([0 * layers[0], *layers])
    for picture in pictures:
        picture[-5 - logo_height : -5, -155:-5] = (200, 30, 30)
    method, (first, *masks) = find(pictures)
    assert (method, first.any()) == ("backdrop", False)
    assert worst(masks, [layer[..., 3] > 127 for layer in layers]) > 0.92


def test_of_two_subjects_the_larger_though_it_enters_late(find):
    large = [np.pad(p, ((0, 0), (0, 120), (0, 0))) * (i > 1) for i, p in enumerate(walk().pictures[:4])]
    small = [np.pad(p[::2, ::2], ((0, 100), (240, 0), (0, 0))) for p in walk().pictures[:4]]
    masks = find([a + b for a, b in zip(large, small, strict=True)])[1]
    assert np.array_equal(masks, [layer[..., 3] > 127 for layer in large])


@pytest.mark.parametrize("bad", ["black", "title", "scene"])
def test_a_frame_without_the_backdrop_has_no_subject_and_a_dimmer_one_is_keyed(find, rng, bad):
    pictures, truth = on_white(walk().pictures), walk().masks
    pictures[2] = {"black": 0 * pictures[2], "title": ~pictures[2], "scene": rng.permuted(~pictures[2]) // 2}[bad]
    pictures[5] = (0.9 * pictures[5]).astype(np.uint8)
    method, masks = find(pictures)
    assert (method, masks.pop(2).any()) == ("backdrop", False)
    assert worst(masks, truth[:2] + truth[3:]) > 0.92


def test_a_plain_backdrop_between_bars(find):
    bars = ((0, 0), (90, 90))
    method, masks = find([np.pad(picture, (*bars, (0, 0))) for picture in on_white(walk().pictures[:2])])
    assert method == "backdrop"
    assert worst(masks, [np.pad(mask, bars) for mask in walk().masks[:2]]) > 0.92


def test_a_point_off_the_picture(find):
    with pytest.raises(InputError, match="outside the 240 × 200 picture"):
        find(walk().pictures, point=(240, 10))


@pytest.mark.parametrize("clicked", [False, True])
def test_sam_finds_a_subject_in_scenery_with_black_bars_and_a_black_frame(find, clicked):
    bars = ((14, 14), (20, 20))
    pictures, truth = [np.pad(p, (*bars, (0, 0))) for p in meadow()[0]], [np.pad(mask, bars) for mask in meadow()[1]]
    pictures[2] *= 0
    method, masks = find(pictures, point=deepest_point(truth[0]) if clicked else None)
    assert (method, masks.pop(2).any()) == ("sam", False)
    assert worst(masks, truth[:2] + truth[3:]) > 0.8


def test_a_click_on_a_shirt_takes_the_trousers_too(find, data):
    clip = data / "videos" / "davis_breakdance"
    truth = read_mask(min((clip / "masks").iterdir()), 854, 480)
    assert iou(find(clip / "video.mp4", point=deepest_point(truth), max_frames=3)[1][0], truth) > 0.7


def test_a_shadow_is_not_part_of_the_subject(find):
    pictures = [frame.pixels[..., :3] for frame in read(shipped("demos") / "dog.mp4", start=1, fps=12, max_frames=2)]
    for mask in find(pictures)[1]:
        rows, columns = np.nonzero(mask)
        assert rows[columns.argmax()] < rows.mean(), "The nose leads, and not the shadow that falls ahead of it."


def test_a_key_mask_is_kept_and_tracked_both_ways(find, tmp_path):
    pictures, truth = meadow()
    _, (first, *masks) = find([0 * pictures[0], *pictures], key_masks=save_frames(tmp_path / "k", truth[2:3], "3.png"))
    assert not first.any()
    assert np.array_equal(masks[2], truth[2])
    assert worst(masks, truth) > 0.8


@pytest.mark.parametrize(("jump", "tracked"), [(0, 6), (40, 10)])
def test_frames_are_skipped_only_while_the_motion_is_smooth(jump, tracked):
    picture, truth = meadow()[0][0], meadow()[1][0]
    frames = [(np.roll(picture, 2 * i, axis=1), np.roll(truth, 2 * i, axis=1)) for i in range(11)]
    frames[6:] = [(image, np.roll(mask, jump * (i + 1), axis=0)) for i, (image, mask) in enumerate(frames[6:])]
    predictions, asked = {id(image): mask for image, mask in frames}, []
    masks = list(
        track_with_skipping(lambda image: asked.append(0) or predictions[id(image)], (image for image, _ in frames))
    )
    assert worst(masks, [mask for _, mask in frames]) > 0.93
    assert len(asked) == tracked


def test_clicks_add_and_remove(tmp_path):
    (picture, *_), (truth, *_) = meadow()
    pair, left, right = (
        np.hstack([picture[:, :192]] * 2),
        *(np.pad(truth[:, :192], ((0, 0), p)) for p in ((0, 192), (192, 0))),
    )
    frames = prepare_frames(save_frames(tmp_path / "a", [pair]), tmp_path / "out", GenerateSettings(), silent)

    def clicked(mask, action):
        return apply_click(frames, mask, Click(0, deepest_point(right), action), GenerateSettings(), silent)

    assert iou(clicked(left, "add"), left | right) > 0.75
    assert iou(clicked(left | right, "remove"), left) > 0.75
    assert iou(clicked(left, "pick"), right) > 0.75


def test_rembg(find, monkeypatch):
    if not Path(os.environ.get("U2NET_HOME", "~/.u2net"), "u2net.onnx").expanduser().exists():
        pytest.skip("needs u2net.onnx in U2NET_HOME")
    with monkeypatch.context() as patch:  # On import it would spend a minute compiling what we never call.
        patch.setattr("numba.config.DISABLE_JIT", True)
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        import_module("rembg")
    pictures, truth = meadow()
    method, masks = find(pictures[:1], segmenter="rembg")
    assert method == "rembg"
    assert worst(masks, truth[:1]) > 0.7
