from dataclasses import replace

import numpy as np
import pytest

from fourd_core import GenerateSettings
from fourd_core.formats.images import read_mask
from fourd_core.formats.output_layout import frame_path
from fourd_core.pipelines.mask_editing import (
    Click,
    Correction,
    apply_click,
    corrections_by_frame,
    prepare_frames,
    prepare_masks,
    write_key_masks,
)
from fourd_core.progress import silent
from tests.clips import iou, save_video, walk


@pytest.mark.parametrize(("point", "front_camel"), [((300, 180), False), ((440, 220), True)])
def test_a_click_picks_one_of_two_camels_that_touch(data, tmp_path, point, front_camel):
    folder, settings = data / "videos" / "davis_camel", GenerateSettings(start=1.75, end=2, fps=12)
    frames = prepare_frames(folder / "video.mp4", tmp_path / "out", settings, silent)
    front = read_mask(sorted((folder / "masks").iterdir())[frames.source_indices[2]], *frames.size)
    picked = apply_click(frames, front, Click(2, point, "pick"), settings, silent)
    assert picked.sum() > 5000
    assert iou(picked, front) > 0.9 if front_camel else iou(picked, front) < 0.05


def test_a_correction_moves_to_the_nearest_frame_of_a_new_trim_unless_a_later_pick_voids_it(tmp_path):
    video = save_video(tmp_path / "walk.mp4", [picture[..., :3] for picture in walk().pictures])
    correction = Correction(tmp_path, time=0.26, source_index=3, replaces_subject=False)
    correction.save(walk().pictures[3][..., :3], walk().masks[3], walk().masks[3])
    settings = GenerateSettings(start=0.2, fps=5)
    frames = prepare_frames(video, tmp_path / "out", settings, silent)

    write_key_masks(tmp_path, corrections_by_frame([correction], frames, settings), frames, settings, silent)
    carried = read_mask(frame_path(tmp_path, 0, ".png"), *frames.size)
    assert iou(carried, walk().masks[2]) > iou(carried, walk().masks[3])
    pick = replace(correction, time=0.6, replaces_subject=True)
    assert corrections_by_frame([correction, pick, replace(correction, time=0.1)], frames, settings) == {2: pick}


@pytest.mark.slow
def test_a_removed_rider_stays_out(data, tmp_path):
    folder, settings = data / "videos" / "davis_horsejump_high", GenerateSettings(end=1, fps=6)
    frames = prepare_frames(folder / "video.mp4", tmp_path / "out", settings, silent)
    both = [read_mask(sorted((folder / "masks").iterdir())[index], *frames.size) for index in frames.source_indices]

    def helmet(mask):
        """The top of the pair's outline."""
        return mask & (np.arange(len(mask)) < mask.any(axis=1).argmax() + 15)[:, None]

    jacket = 0.2525 * frames.size[0], 0.331 * frames.size[1]
    horse = apply_click(frames, both[0], Click(0, jacket, "remove"), settings, silent)
    (correction := Correction(tmp_path, 0, 0, replaces_subject=False)).save(frames.image(0), both[0], horse)
    write_key_masks(tmp_path / "keys", {0: correction}, frames, settings, silent)
    masks = prepare_masks(
        folder / "video.mp4", tmp_path / "out", replace(settings, key_masks=tmp_path / "keys"), silent
    )
    for frame, pair in enumerate(both):
        assert masks.mask(frame)[helmet(pair)].mean() < 0.1
        assert masks.mask(frame)[pair].mean() > 0.6
