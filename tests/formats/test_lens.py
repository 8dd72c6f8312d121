import numpy as np
import pytest
from PIL import ExifTags, Image

from fourd_core.formats.lens import QUICKTIME_KEY, read_fov
from tests.clips import add_box, box, save_video

PICTURE = np.zeros((36, 64, 3), np.uint8)


@pytest.mark.parametrize(("text", "fov"), [("26", 41.0), ("26.00mm", 41.0), ("0", None), ("-13", None), ("wide", None)])
def test_a_videos_focal_length_is_read(tmp_path, text, fov):
    def tag(stream):
        stream.container.metadata[QUICKTIME_KEY] = text

    clip = save_video(tmp_path / "a.mov", [PICTURE], prepare=tag, movflags="use_metadata_tags")
    assert read_fov(clip, 64, 36) == pytest.approx(fov, abs=0.1)


@pytest.mark.parametrize(("kind", "value"), [(1, b"26"), (21, b"\0\0\0\x1a")])
def test_an_iphone_has_it_in_the_tracks_own_metadata(tmp_path, kind, value):
    keys = box(b"keys", (2).to_bytes(8), box(b"mdta", b"lens_model"), box(b"mdta", QUICKTIME_KEY.encode()))
    items = box(b"ilst", box((2).to_bytes(4), box(b"data", kind.to_bytes(4), bytes(4), value)))
    add_box(
        clip := save_video(tmp_path / "a.mov", [PICTURE]), b"trak", box(b"meta", box(b"hdlr", bytes(24)), keys, items)
    )
    assert read_fov(clip, 64, 36) == pytest.approx(41, abs=0.1)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_photos_is_read_alone_or_in_a_folder(tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg", exif=exif)
    size, fov = ((64, 36), 41.0) if orientation == 1 else ((36, 64), 67.3)
    assert read_fov(tmp_path / "a.jpg", *size) == read_fov(tmp_path, *size) == pytest.approx(fov, abs=0.1)


def test_files_without_one_give_none(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.gif")
    assert read_fov(tmp_path / "a.gif", 64, 36) is read_fov(save_video(tmp_path / "a.mp4", [PICTURE]), 64, 36) is None
