"""Video files, through PyAV."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from fourd_core.errors import InputError, reading
from fourd_core.formats.images import Rgba, check_size
from fourd_core.geometry.crop import Image

HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
STANDARD_RANGE: dict[str, Any] = {"dst_color_trc": ColorTrc.BT709, "dst_color_primaries": ColorPrimaries.BT709}
THIS_FILE_ONLY = {"protocol_whitelist": "none"}
"""A playlist under a video's name must not make FFmpeg open other files or addresses."""


@contextmanager
def _opened(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    with (
        reading(path, "a video", av.FFmpegError),
        path.open("rb") as file,
        av.open(file, "r", container_options=THIS_FILE_ONLY, metadata_errors="replace") as container,
    ):
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError(f"{path} holds no video that can be decoded.")
        stream = container.streams.video[0]
        check_size(path, stream.codec_context.width, stream.codec_context.height)
        yield container, stream


def packet_times(path: Path) -> list[float]:
    """When each frame is shown, without decoding any. Headers often lack or misstate a video's length."""
    with _opened(path) as (container, stream):
        clock, interval = float(stream.time_base or 0), 1 / float(stream.guessed_rate or 24)
        stamps: list[int | None] = []
        with suppress(av.FFmpegError):  # Decoding warns of the damage.
            stamps.extend(packet.pts for packet in container.demux(stream) if packet.size and not packet.is_discard)
    return sorted({index * interval if stamp is None else stamp * clock for index, stamp in enumerate(stamps)})


def decode_video(path: Path, warn: Callable[[str], None]) -> Iterator[tuple[float, Callable[[], Rgba]]]:
    """Each frame's time, and a function that gives its pixels, so that frames passed over cost little."""
    with _opened(path) as (container, stream):
        aspect, interval = float(stream.sample_aspect_ratio or 1), 1 / float(stream.guessed_rate or 24)
        decoder, converter = _decoder(stream), VideoReformatter()  # Shared, since its HDR table takes seconds to build.
        count, time, reached, damaged = 0, -interval, 0.0, False
        try:
            for packet in container.demux():
                if packet.pts is not None:  # The sound may outlast the picture, and counts towards the length.
                    reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream:
                    continue
                damaged |= packet.is_corrupt
                for frame in decoder.decode(packet):
                    # Raw streams have no timestamps, and screen recorders repeat them.
                    stamp = None if frame.pts is None else float(frame.pts * packet.time_base)
                    time = stamp if stamp is not None and (stamp > time or count == 0) else time + interval
                    count += 1
                    yield time, partial(_upright, frame, aspect, converter)
        except av.FFmpegError:
            if count == 0:
                raise
            damaged = True
        if count and (damaged or max(reached, time) + 3 * interval < (container.duration or 0) / av.time_base):
            warn(f"{path.name} is cut short or damaged; its first {count} frames were read.")


def _decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    if {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode") == "1":
        # Only libvpx reads a WebM's transparency.
        return av.VideoCodecContext.create("libvpx-vp9" if stream.codec_context.name == "vp9" else "libvpx", "r")
    return stream.codec_context


def _upright(frame: av.VideoFrame, aspect: float, converter: VideoReformatter) -> Rgba:
    target = STANDARD_RANGE if frame.color_trc in HDR_TRANSFERS else {}
    pixels = converter.reformat(frame, format="rgba", **target).to_ndarray()
    if aspect != 1:
        pixels = cv2.resize(pixels, (round(frame.width * aspect), frame.height))
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def write_video(path: Path, frames: Iterable[tuple[float, Image]], quality: int = 20) -> None:
    """H.264 that any browser plays, with each frame at its own time."""
    clock = Fraction(1, 90_000)
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        options = {"crf": str(quality), "preset": "veryfast", "bf": "0"}
        stream = container.add_stream("libx264", 24, options, time_base=clock, pix_fmt="yuv420p")
        for index, (time, image) in enumerate(frames):
            even = np.pad(image, ((0, len(image) % 2), (0, image.shape[1] % 2), (0, 0)), mode="edge")
            if index == 0:
                stream.height, stream.width = even.shape[:2]
            frame = av.VideoFrame.from_ndarray(even, format="rgb24")
            frame.pts, frame.time_base = round(time / clock), clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
