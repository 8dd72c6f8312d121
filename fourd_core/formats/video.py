"""Video files, through PyAV."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.stream import Disposition
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from fourd_core.errors import InputError, reading
from fourd_core.formats.display import Display
from fourd_core.formats.images import Rgba, check_size
from fourd_core.formats.quicktime import clean_aperture, track_tags
from fourd_core.geometry.crop import Image

THIS_FILE_ONLY = {"protocol_whitelist": "none"}
"""A playlist under a video's name must not make FFmpeg open other files or addresses."""
THUMBNAILS = Disposition.attached_pic | Disposition.timed_thumbnails
CAPTURE_RATE_KEY = "com.android.capture.fps"
PROBED_PACKETS = 1000
FAILURES = (av.FFmpegError, EOFError)


def packet_times(path: Path, warn: Callable[[str], None]) -> list[float]:
    """When each frame is shown, without decoding any. Headers often lack or misstate a video's length."""
    with _open_video(path) as stream:
        time_base, interval = float(stream.time_base or 0), _frame_interval(stream)
        stamps: list[int | None] = []
        try:
            stamps.extend(packet.pts for packet in _packets(stream) if packet.size and not packet.is_discard)
        except FAILURES:
            warn(truncation_warning(path, len(stamps)))
    return sorted({index * interval if stamp is None else stamp * time_base for index, stamp in enumerate(stamps)})


def decode_video(path: Path, warn: Callable[[str], None]) -> Iterator[tuple[float, Callable[[], Rgba]]]:
    """Each frame's time, and a function that gives its pixels, so that frames passed over cost little."""
    with _open_video(path) as stream:
        decoder, interval = _decoder(stream), _frame_interval(stream)
        count, time, display = 0, -interval, None
        try:
            for packet in _packets(stream):
                for frame in decoder.decode(packet):
                    if display is None:
                        aperture = clean_aperture(path, stream.id, frame.width, frame.height)
                        display = Display.of(frame, float(stream.sample_aspect_ratio or 1), aperture)
                    check_size(path, *max(display.size, (frame.width, frame.height), key=math.prod))
                    # Raw streams have no timestamps, and screen recorders repeat them.
                    stamp = None if frame.pts is None else float(frame.pts * packet.time_base)
                    time = stamp if stamp is not None and (stamp > time or count == 0) else time + interval
                    count += 1
                    yield time, partial(display.pixels, frame)
        except FAILURES:
            if count == 0:
                raise
            warn(truncation_warning(path, count))


def video_tags(path: Path) -> dict[str, str]:
    """The container's metadata and the video stream's, with keys in lower case."""
    with _open_video(path) as stream:
        tags = stream.container.metadata | stream.metadata | track_tags(path, stream.id)
    return {key.lower(): value for key, value in tags.items()}


def tagged_slow_motion(path: Path) -> float:
    """How many times slower than life it plays, by the rate at which Android says that it was captured."""
    rate = re.fullmatch(r"\d+(\.\d*)?", video_tags(path).get(CAPTURE_RATE_KEY, ""))
    if not (rate and float(rate[0])) or len(times := packet_times(path, lambda _: None)) < 2:
        return 1.0
    # Ordinary videos have the tag too. They drop frames, and in dim light fall to half of an ordinary rate.
    intervals = np.diff(times)
    factor = float(rate[0]) * float(intervals[intervals < 1.2 * np.quantile(intervals, 0.25)].mean())
    return round(factor, 2) if max(factor, 1 / factor) > (2.5 if 24 <= float(rate[0]) <= 30 else 1.9) else 1.0


def truncation_warning(path: Path, frames: int) -> str:
    return f"{path.name} is cut short or damaged; only its first {frames} frames can be read."


@contextmanager
def _open_container(path: Path) -> Iterator[av.container.InputContainer]:
    with (
        reading(path, "a video", *FAILURES),
        path.open("rb") as file,
        av.open(file, "r", container_options=THIS_FILE_ONLY, metadata_errors="replace") as container,
    ):
        yield container


@contextmanager
def _open_video(path: Path) -> Iterator[av.VideoStream]:
    """The largest stream that moves and has colour: a file may also hold a cover, a preview, or a depth track."""
    with _open_container(path) as container:
        if any(stream.disposition & Disposition.dependent for stream in container.streams.video):
            raise InputError(f"{path} is a HEIC photo under another name: give it the suffix .heic.")
        streams = [s for s in container.streams.video if s.codec_context is not None and not s.disposition & THUMBNAILS]
        if not streams:
            raise InputError(f"{path} holds no video that can be decoded.")
        packets = _count_first_packets(path) if len(streams) > 1 else Counter[int]()
        stream = max(streams, key=lambda s: (packets[s.index] > 1, "gray" not in str(s.pix_fmt), s.width * s.height))
        check_size(path, stream.width, stream.height)
        yield stream


def _count_first_packets(path: Path) -> Counter[int]:
    """For each video stream, by its index."""
    counts = Counter[int]()
    with _open_container(path) as container, suppress(av.FFmpegError):
        packets = islice(container.demux(container.streams.video), PROBED_PACKETS)
        counts.update(packet.stream_index for packet in packets if packet.size)
    return counts


def _frame_interval(stream: av.VideoStream) -> float:
    return 1 / float(stream.guessed_rate or 24)


def _packets(stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets, and then an `EOFError` if the last is corrupt or the file is shorter than its header says.

    An earlier packet may be flagged only because two recordings were joined there.
    """
    container = cast(av.container.InputContainer, stream.container)
    interval, reached, corrupt = _frame_interval(stream), 0.0, False
    for packet in container.demux():
        if packet.pts is not None:  # The sound may outlast the picture, and counts towards the length.
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        elif packet.stream is stream and packet.size:
            reached += interval
        if packet.stream is stream:
            corrupt = packet.is_corrupt if packet.size else corrupt
            yield packet
    if corrupt or reached + 3 * interval < (container.duration or 0) / av.time_base:
        raise EOFError("it is cut short")


def _decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    if {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode") == "1":
        # Only libvpx reads a WebM's transparency.
        return av.VideoCodecContext.create("libvpx-vp9" if stream.codec_context.name == "vp9" else "libvpx", "r")
    return stream.codec_context


def write_video(path: Path, frames: Iterable[tuple[float, Image]], quality: int = 20) -> None:
    """H.264 that any browser plays, with each frame at its own time, tagged as BT.709."""
    time_base = Fraction(1, 90_000)
    # `frame.reformat` keeps one for each thread. A forked process frees those, and waits for their workers for ever.
    reformatter = VideoReformatter()
    with av.open(str(path.absolute()), "w", options={"movflags": "faststart"}) as container:
        options = {"crf": str(quality), "preset": "veryfast", "bf": "0"}
        stream = container.add_stream("libx264", 24, options, time_base=time_base, pix_fmt="yuv420p")
        codec = stream.codec_context
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        for index, (time, image) in enumerate(frames):
            even = np.pad(image, ((0, len(image) % 2), (0, image.shape[1] % 2), (0, 0)), mode="edge")
            if index == 0:
                stream.height, stream.width = even.shape[:2]
            frame = reformatter.reformat(
                av.VideoFrame.from_ndarray(even, format="rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            frame.pts, frame.time_base = round(time / time_base), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
