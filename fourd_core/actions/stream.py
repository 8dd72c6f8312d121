"""Recognising actions while they are filmed."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fourd_core.actions.data.axes import convert_axes, is_point_list
from fourd_core.actions.data.depth import has_background, unproject_depth
from fourd_core.actions.data.depth_images import FOCAL, MIN_DEPTH_SIDE, clean_depth, scene_points
from fourd_core.actions.data.recordings import FPS, sample_valid_points
from fourd_core.actions.data.rooms import PersonTracker, find_room
from fourd_core.actions.predictions import Verdict, top_k_verdict
from fourd_core.actions.recognize import load_recogniser
from fourd_core.errors import InputError
from fourd_core.geometry.mesh import Points
from fourd_core.settings import RecognizeSettings

MAX_UPDATES = 16
"""How often a recogniser answers in the length of one window. More would fall behind the camera."""


class ActionStream:
    """Takes one frame at a time, and says what is being done. `options` are the fields of `RecognizeSettings`.

    It keeps a sliding window as long as the model's training clips, and encodes all of it again whenever it advances
    by a frame or two of the model's. A KV cache would pass on context from before the window, which training never had.
    """

    def __init__(self, **options: Any) -> None:
        self._settings = RecognizeSettings(**options)
        self._recogniser = load_recogniser(self._settings)
        self._length = max(round(self._recogniser.seconds * (self._settings.fps or FPS)), 2)
        frames = self._recogniser.model_config.frames
        updates = frames if self._recogniser.network.per_frame else min(frames, MAX_UPDATES)
        self._interval = max(round(self._length / updates), 1)
        self.reset()

    @property
    def labels(self) -> tuple[str, ...]:
        return self._recogniser.labels

    def reset(self) -> None:
        """Forget every frame so far."""
        self._frames: deque[Points] = deque(maxlen=self._length)
        self._rng, self._seen, self._missed = np.random.default_rng(0), 0, 0
        self._latest: Verdict | None = None
        self._tracker: PersonTracker | None = None

    def push(self, frame: ArrayLike) -> Verdict | None:
        """`frame` is points × 3 or a depth image. If the first shows a room, the person is separated from it.

        Gives None until a few frames are in. An empty frame is skipped, and a whole window of them resets the stream.
        """
        clouds, pool = self._person(np.asarray(frame)), self._recogniser.model_config.pool
        sampled = [points for cloud in clouds if (points := sample_valid_points(cloud, pool, self._rng)) is not None]
        if not sampled:
            self._missed += 1
            if self._missed >= self._length:
                self.reset()
            return self._latest
        if len(clouds) > 1:
            self._frames.clear()
        self._frames.extend(sampled)
        self._seen, self._missed = self._seen + 1, 0
        if self._seen > 1 and self._seen % self._interval == 0:
            self._latest = self._predict()
        return self._latest

    def _person(self, frame: np.ndarray) -> list[Points]:
        """In this frame. In a room it may be in none, or in all the recent ones: see `PersonTracker.push`."""
        if frame.dtype.kind in "fiu" and is_point_list(frame):
            cloud, is_room = convert_axes(frame, self._settings.axes, self._settings.rotate), False
        elif frame.dtype.kind in "fiu" and frame.ndim == 2 and min(frame.shape) >= MIN_DEPTH_SIDE:
            depth = np.rot90(clean_depth(frame), -self._settings.rotate // 90)
            focal = self._settings.focal or FOCAL * frame.shape[1]
            cloud, is_room = (scene_points if self._tracker else unproject_depth)(depth, focal), has_background(depth)
        else:
            raise InputError(f"A frame must be points × 3 or a depth image, not {frame.dtype} of shape {frame.shape}.")
        if not (self._frames or self._tracker) and (room := find_room([cloud], is_room)):
            self._tracker = PersonTracker(room, self._length)
        if self._tracker:
            return self._tracker.push(cloud)
        if is_room:
            raise InputError("This depth image shows a room, and those before it did not: call reset() between them.")
        return [cloud]

    def _predict(self) -> Verdict:
        """Until the window is full, it is padded at the start with copies of the first frame."""
        recogniser, count = self._recogniser, len(self._frames)
        frames = np.array([self._frames[i] for i in recogniser.window(np.arange(count), count - self._length, count)])
        logits = recogniser.logits([frames - frames[0, 0]])[0, -1]
        return top_k_verdict(recogniser.probabilities(logits), recogniser.labels, self._settings.top)
