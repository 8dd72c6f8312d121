import shutil
import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fourd_core.errors import InputError
from fourd_core.formats.clips import ClipLength, probe_clip
from fourd_core.formats.video import CAPTURE_RATE_KEY, write_video
from tests.clips import add_box, box, read, save_frames, save_video


def card(index=0, width=64, height=48):
    """Red at the top left, and a grey that counts the frames elsewhere."""
    picture = np.full((height, width, 3), 30 + 15 * index, np.uint8)
    picture[: height // 2, : width // 4] = (200, 60, 40)
    return picture


CARDS = [card(index) for index in range(12)]


def numbers(frames):
    return [round((frame.pixels[-8:, -8:, :3].mean() - 30) / 15) for frame in frames]


def assert_shows(frames, pictures, tolerance=4):
    assert [frame.pixels.shape[:2] for frame in frames] == [picture.shape[:2] for picture in pictures]
    assert np.abs(np.array([frame.pixels[..., :3] for frame in frames], int) - pictures).mean() < tolerance


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.MOV", "libx265", "yuv420p10le"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("café au lait: take 2.mkv", "ffv1", "gbrp10le"),
    ],
)
def test_videos(tmp_path, name, codec, pix_fmt):
    path = save_video(tmp_path / name, CARDS, codec, pix_fmt)
    assert_shows(read(path), CARDS)
    assert [frame.time for frame in read(path)] == pytest.approx(np.arange(12) / 10)
    assert probe_clip(path) == ClipLength(pytest.approx(1.2), pytest.approx(10), warnings=())


def test_a_browser_recording_with_no_length_and_uneven_times(tmp_path):
    times = [0.5, 0.533, 0.6, 0.9, 0.91]
    frames = read(save_video(tmp_path / "a.webm", CARDS[:5], "libvpx", times=times, live="1"))
    assert numbers(frames) == [0, 1, 2, 3, 4]
    assert [frame.time for frame in frames] == pytest.approx(np.subtract(times, 0.5))


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_phone_video_is_rotated_and_mirrored_as_its_display_matrix_says(tmp_path, degrees, mirrored):
    def tag(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    stored = np.ascontiguousarray(np.rot90(card()[:, ::-1] if mirrored else card(), -degrees // 90))
    path = save_video(tmp_path / "a.mov", [stored], "png", "rgb24", prepare=tag)
    assert np.array_equal(read(path)[0].pixels[..., :3], card())


@pytest.mark.parametrize(("width", "height", "left"), [(32, 24, 0), (128, 96, 0), (32, 48, 16)])
def test_a_video_that_changes_size_keeps_its_first_size_and_its_proportions(tmp_path, width, height, left):
    halves = [
        save_video(tmp_path / "a.ts", CARDS[:2], times=[0, 0.1]).read_bytes(),
        save_video(tmp_path / "a.ts", [card(2, width, height)] * 2, times=[0.2, 0.3]).read_bytes(),
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(halves))
    fitted = np.pad(card(2, 64 - 2 * left), ((0, 0), (left, left), (0, 0)), constant_values=60)
    assert_shows(read(tmp_path / "a.ts"), [*CARDS[:2], fitted, fitted])


def save_streams(path, *streams):
    """Each is a codec, its pictures and its disposition."""
    formats = {"png": "rgb24", "ffv1": "gray16le"}
    with av.open(str(path), "w") as file:
        added = [file.add_stream(codec, 10, width=p[0].shape[1], height=len(p[0])) for codec, p, _ in streams]
        for stream, (codec, _, disposition) in zip(added, streams, strict=True):
            stream.pix_fmt, stream.disposition = formats.get(codec, "yuv420p"), disposition.value
        for stream, (_, pictures, _) in zip(added, streams, strict=True):
            for picture in pictures:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            file.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("cover.mp4", ("png", [card(0, 128, 96)], Disposition.attached_pic)),
        ("poster.mkv", ("libx264", [card(0, 128, 96)], Disposition.default)),
        ("preview.mp4", ("libx264", [card(0, 32, 24)] * 12, Disposition.default)),
    ],
)
def test_the_main_video_stream_is_read_though_another_comes_first(tmp_path, name, other):
    path = save_streams(tmp_path / name, other, ("libx264", CARDS, Disposition(0)))
    assert_shows(read(path), CARDS)
    assert probe_clip(path).seconds == pytest.approx(1.2)


def test_a_depth_cameras_colour_track_is_read_though_its_depth_track_is_larger(tmp_path):
    depth = ("ffv1", [card(0, 128, 96)] * 12, Disposition.default)
    assert_shows(read(save_streams(tmp_path / "a.mkv", depth, ("libx264", CARDS, Disposition(0)))), CARDS)


def test_a_tiled_heic_is_whole_and_upright_alone_or_in_a_folder(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.fromarray(np.rot90(card(3, 192, 128)))
    stored.save(
        path := tmp_path / "IMG_1.HEIC", exif=exif.tobytes(), tile_size=64, save_all=True, append_images=[stored]
    )
    assert b"grid" in path.read_bytes()
    assert_shows(read(path) + read(tmp_path), [card(3, 192, 128)] * 2)
    with pytest.raises(InputError, match="is a HEIC photo under another name"):
        read(path.rename(tmp_path / "a.mov"))


@pytest.mark.parametrize("degrees", [0, 90])
def test_only_the_clean_aperture_is_shown(tmp_path, degrees):
    stored = np.pad(card(), ((4, 12), (10, 6), (0, 0)))
    path = save_video(tmp_path / "a.mov", [stored], "png", "rgb24", prepare=lambda s: s.set_display_rotation(degrees))
    add_box(path, b"trak mdia minf stbl stsd png ", box(b"clap", struct.pack(">8i", 64, 1, 96, 2, 2, 1, -4, 1)))
    assert np.array_equal(read(path)[0].pixels[..., :3], np.rot90(card(), degrees // 90))


@pytest.mark.parametrize(
    ("captured", "rate", "given", "interval"),
    [
        ("120.000000", 25, None, 1 / 120),
        ("20", 10, None, 1 / 20),
        ("1", 25, None, 1),
        ("120", 25, 2, 1 / 50),
        ("120", 25, 1, 1 / 25),
        ("30", 25, None, 1 / 25),
        ("25", 12.5, None, 2 / 25),
        ("0", 25, None, 1 / 25),
        ("fast", 25, 4, 1 / 100),
    ],
)
def test_slow_motion_gets_the_times_of_real_life(tmp_path, captured, rate, given, interval):
    def tag(stream):
        stream.container.metadata[CAPTURE_RATE_KEY] = captured

    ticks, warnings = np.array([0, 1, 2, 4, 5]), []
    path = save_video(
        tmp_path / "a.mp4", CARDS[:5], times=list(ticks / rate), prepare=tag, movflags="use_metadata_tags"
    )
    assert [frame.time for frame in read(path, warnings.append, slow_motion=given)] == pytest.approx(ticks * interval)
    assert len(warnings) == (not given and interval != 1 / rate)


@pytest.mark.parametrize("name", ["a.glb", "a.gltf", "a.FBX"])
def test_a_3d_file_is_not_a_clip(tmp_path, name):
    (tmp_path / name).write_bytes(b"{}")
    with pytest.raises(InputError, match=f"{name} is (a 3D|an FBX) file"):
        probe_clip(tmp_path / name)


def test_non_square_pixels_get_their_true_proportions(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert_shows(read(save_video(tmp_path / "a.mp4", [card(0, 32)], prepare=widen)), [card()])


def hdr_signal(nits, transfer):
    """BT.2100's PQ, or its HLG for a display of 1,000 cd/m²."""
    if transfer == ColorTrc.SMPTE2084:
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    light = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000)[..., None] ** (-1 / 6)
    return np.where(light < 1 / 12, np.sqrt(3 * light), 0.17883277 * np.log(abs(12 * light - 0.28466892)) + 0.55991073)


@pytest.mark.parametrize("transfer", [ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084])
def test_hdr_keeps_its_colours_and_its_highlights(tmp_path, transfer):
    colours = np.array([(200, 60, 40), (40, 90, 160), (120, 120, 120)])
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    nits = np.vstack([203 * (colours / 255) ** 2.4 @ to_bt2020.T, np.outer([203, 300, 500, 950], np.ones(3))])
    picture = (65535 * hdr_signal(nits, transfer)).astype(np.uint16)[None].repeat(16, 0).repeat(16, 1)
    frame = av.VideoFrame.from_ndarray(picture, "rgb48le").reformat(format="yuv420p10le", dst_colorspace=1)
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        stream = file.add_stream("ffv1", 10, width=112, height=16, pix_fmt="yuv420p10le")
        codec = stream.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace = transfer, ColorPrimaries.BT2020, 1
        file.mux([*stream.encode(frame), *stream.encode()])
    shown = read(tmp_path / "a.mkv")[0].pixels[8, 8::16, :3].astype(int)
    assert shown[:3] == pytest.approx(colours, abs=8)
    assert shown[3, 0] > 210 and (np.diff(shown[3:], axis=0) > 4).all()


@pytest.mark.parametrize("name", ["a.webm", "a.mov", "a.gif", "a.webp", "a.png"])
def test_transparency_is_kept(tmp_path, name):
    pictures = [np.dstack([picture, np.uint8(255) * (picture[..., 0] == 200)]) for picture in CARDS[:3]]
    pictures = [picture | np.roll(picture, (20, 8 * i), axis=(0, 1)) for i, picture in enumerate(pictures, 1)]
    if video := {"a.webm": ("libvpx-vp9", "yuva420p"), "a.mov": ("png", "rgba")}.get(name):
        save_video(tmp_path / name, pictures, *video)
    else:
        first, *rest = map(Image.fromarray, pictures)
        first.save(tmp_path / name, save_all=True, append_images=rest, duration=100, disposal=2)
    for frame, picture in zip(read(tmp_path / name), pictures, strict=True):
        assert np.array_equal(frame.pixels[..., 3] > 127, picture[..., 3] > 127)


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png"])
def test_animated_images_keep_their_delays(tmp_path, name):
    first, *rest = map(Image.fromarray, CARDS[:4])
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[40, 200, 80, 40])
    assert [frame.time for frame in read(tmp_path / name)] == pytest.approx([0, 0.04, 0.24, 0.32])
    assert numbers(read(tmp_path / name)) == [0, 1, 2, 3]


def test_a_photo_is_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(card())).save(tmp_path / "a.JPG", exif=exif, quality=95)
    assert_shows(read(tmp_path / "a.JPG"), [card()])


@pytest.mark.parametrize("mode", ["I;16", "L", "P"])
def test_pngs_are_scaled_to_eight_bits(tmp_path, mode):
    grey = card()[..., 0]
    image = Image.fromarray(grey.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    image.save(tmp_path / "a.png")
    assert_shows(read(tmp_path / "a.png"), [np.dstack([grey] * 3)], tolerance=0.1)


@pytest.mark.parametrize(("dtype", "white"), [("f4", 1), ("f4", 255), ("f4", 65535), ("i4", 255), ("i4", 65535)])
def test_32_bit_tiffs_are_scaled_to_eight_bits(tmp_path, dtype, white):
    grey = card()[..., 0]
    values = (grey * (white / 255)).astype(dtype)
    values[0, 0], grey[0, 0] = 9 * white, 255
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert np.array_equal(read(tmp_path / "a.tif")[0].pixels[..., 0], grey)


@pytest.mark.parametrize(
    "names",
    [
        ["100.0", "100.125", "100.25", "100.5", "101"],
        ["t=0.05s", "t=0.1s", "t=0.15s", "t=1.0s", "t=10.5s"],
        ["0.050", "0.100", "0.150", "2.000", "10.000"],
        ["take1.1", "take1.2", "take1.9", "take1.10", "take2.1"],
        ["shot.1", "shot.2", "shot.11", "shot.21", "shot.101"],
    ],
)
def test_numbered_frames_are_in_the_order_of_their_numbers(tmp_path, names):
    for name, picture in zip(names, CARDS, strict=False):
        save_frames(tmp_path / "v1.10", [picture], f"{name}.png")
    assert numbers(read(tmp_path / "v1.10")) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "names", [("frames/0.png", "masks/0.png"), ("0.png", "0_mask.png"), ("0.jpg", "0.png"), ("img_0.png", "seg_0.png")]
)
def test_frames_beside_their_masks_are_refused_with_both_names(tmp_path, names):
    for name in map(Path, names):
        save_frames(tmp_path / "clip" / name.parent, CARDS[:2], name.name.replace("0", "{}"))
    with pytest.raises(InputError, match="clip.zip mixes two sequences, {} and {}".format(*names)):
        read(Path(shutil.make_archive(tmp_path / "clip", "zip", tmp_path / "clip")))


def test_one_sequence_may_be_split_over_the_folders_of_a_zip(tmp_path):
    for index, picture in enumerate(CARDS[:4]):
        save_frames(tmp_path / "clip" / f"part{index // 2}", [picture], f"{index}.png")
    assert numbers(read(Path(shutil.make_archive(tmp_path / "clip", "zip", tmp_path / "clip")))) == [0, 1, 2, 3]


def test_folders_and_zips_are_in_natural_order_without_litter(tmp_path):
    folder = save_frames(tmp_path / "mes vidéos", CARDS, "frame{}.PNG")
    for litter in (".DS_Store", "Thumbs.db", "._frame1.PNG", "__MACOSX/frame1.PNG"):
        (folder / litter).parent.mkdir(exist_ok=True)
        (folder / litter).write_bytes(b"litter")
    for path in (folder, shutil.make_archive(tmp_path / "frames", "zip", folder)):
        frames = read(tmp_path / path)
        assert numbers(frames) == list(range(12))
        assert frames[6].time == pytest.approx(0.25)
    assert [frame.time for frame in read(folder, fps=8)] == pytest.approx(np.arange(12) / 8)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"start": 0.3, "end": 0.6}, [3, 4, 5]),
        ({"max_frames": 2}, [0, 1]),
        ({"fps": 5}, [0, 2, 4, 6, 8, 10]),
        ({"fps": 10}, list(range(12))),
        ({"fps": 30, "start": 0.1, "end": 0.3}, [1, 1, 2, 2, 2, 3]),
        ({"start": 1.0, "end": 99}, [10, 11]),
    ],
)
def test_trimming_and_resampling(tmp_path, selection, expected):
    frames = read(save_video(tmp_path / "a.mp4", CARDS), **selection)
    assert numbers(frames) == [frame.source_index for frame in frames] == expected
    assert [frame.time for frame in frames] == pytest.approx(np.arange(len(frames)) / selection.get("fps", 10))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4"), ("a.webm", "libvpx"), ("a.gif", None)]
)
def test_a_truncated_video_gives_what_is_readable_and_a_warning(tmp_path, rng, name, codec):
    noise = rng.integers(0, 255, (30, 48, 64, 3), np.uint8)
    path, warnings = tmp_path / name, []
    if codec:
        save_video(path, noise, codec, movflags="faststart")
    else:
        Image.fromarray(noise[0, ..., 0]).save(path, append_images=[Image.fromarray(n[..., 0]) for n in noise[1:]])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 < len(read(path, warnings.append)) < 20
    assert 0.5 < probe_clip(path).seconds < 2
    for (warning,) in (warnings, probe_clip(path).warnings):
        assert warning.startswith(f"{name} is cut short")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, name):
    def add_sound(video):
        sound = video.container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24_000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        video.container.mux([*sound.encode(silence), *sound.encode()])

    assert_shows(read(save_video(tmp_path / name, CARDS, prepare=add_sound)), CARDS)
    assert not probe_clip(tmp_path / name).warnings


@pytest.mark.parametrize("name", ["a.mp4", "a.gif", "a.png", "a.zip", "a"])
@pytest.mark.parametrize(("content", "cause"), [(None, "does not exist"), (b"", "is empty"), (b"hi", "cannot be read")])
def test_bad_files_are_named(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    for reader in (read, probe_clip):
        with pytest.raises(InputError, match=f"{name} {cause}"):
            reader(tmp_path / name)


def test_folders_that_are_not_a_clip(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        read(tmp_path)
    (tmp_path / "IMG_1.DNG").touch()
    with pytest.raises(InputError, match=r"holds no images that can be read, only \*\.DNG"):
        read(tmp_path)
    with pytest.raises(InputError, match="mixed sizes: 64 × 48 and 32 × 48"):
        read(save_frames(tmp_path, [card(), card(0, 32)]))
    with pytest.raises(InputError, match="no frames from 9 s on"):
        read(tmp_path, start=9)


def test_a_playlist_cannot_reach_other_files(tmp_path):
    save_video(tmp_path / "private.mp4", CARDS)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(InputError, match="cannot be read"):
        read(tmp_path / "a.mp4")


@given(st.lists(st.integers(20, 400), min_size=1, max_size=8), st.integers(1, 60))
def test_resampling_takes_the_nearest_frame_at_every_tick(tmp_path_factory, delays, fps):
    first, *rest = map(Image.fromarray, CARDS[: len(delays) + 1])
    first.save(
        path := tmp_path_factory.getbasetemp() / "any.png", save_all=True, append_images=rest, duration=[*delays, 50]
    )
    times, frames = np.cumsum([0, *delays]) / 1000, read(path, fps=fps)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(len(frames)) / fps)
    assert frames[-1].time > times[-1] - 1 / fps - 1e-6
    for frame, number in zip(frames, numbers(frames), strict=True):
        assert abs(times[number] - frame.time) == pytest.approx(np.abs(times - frame.time).min(), abs=1e-6)


def test_written_video_is_h264_at_the_given_times_whatever_the_size(tmp_path):
    times = [0, 0.1, 0.15, 0.5]
    write_video(tmp_path / "a.mp4", [(time, card(index, 63, 47)) for index, time in enumerate(times)])
    assert [frame.time for frame in read(tmp_path / "a.mp4")] == pytest.approx(times)
    assert numbers(read(tmp_path / "a.mp4")) == [0, 1, 2, 3]
    with av.open(str(tmp_path / "a.mp4")) as file:
        assert (file.streams.video[0].name, file.streams.video[0].pix_fmt) == ("h264", "yuv420p")


def test_written_video_is_bt709_and_tagged_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    red = np.full((16, 16, 3), (255, 0, 0), np.uint8)
    write_video(path := Path("13:40.mp4"), [(0, red)])
    with av.open(str(tmp_path / path)) as file:
        frame = next(file.decode())
    assert (frame.colorspace, frame.color_range) == (Colorspace.ITU709, ColorRange.MPEG)
    assert (frame.color_primaries, frame.color_trc) == (ColorPrimaries.BT709, ColorTrc.BT709)
    assert frame.to_ndarray()[0, 0] == pytest.approx(16 + 219 * 0.2126, abs=1)
    assert_shows(read(path), [red], tolerance=2)


def test_resampling_leaves_a_held_frame_as_one(tmp_path):
    times = [0, 0.1, 0.2, 5.2, 5.3]
    frames = read(save_video(tmp_path / "held.mp4", [card(i) for i in range(5)], times=times), fps=10)
    assert [frame.time for frame in frames] == pytest.approx(times)
