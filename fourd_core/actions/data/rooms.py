"""The person in a room that a still camera films: walls and floor are removed, the rest is levelled and clustered."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.actions.data.foreground import BackgroundModel, fit_background
from fourd_core.actions.data.planes import Plane, find_planes, levelling_rotation
from fourd_core.errors import InputError
from fourd_core.formats.point_clouds import valid_points
from fourd_core.geometry.mesh import Points

SCENE_POINTS, MIN_SCENE_POINTS = 40_000, 500
"""A frame is subsampled to the first. One with fewer than the second is too sparse to hold a room and a person."""
SAMPLE_FRAMES, STREAM_SAMPLE_FRAMES = 16, 6
"""The frames that the background model is fitted to."""
SCORE_DECAY = 0.95
"""At each of a stream's refits, so that an old background model is replaced in the end."""
MAX_PERSON_SHARE = 0.7
"""Of a frame's points. A larger object is the room itself, which a moving camera makes move."""


class NoPersonError(InputError):
    """Reading the file in other axes may mend it."""


@dataclass(frozen=True)
class Room:
    planes: list[Plane]
    origin: Float[np.ndarray, "3"]
    rotation: Float[np.ndarray, "3 3"]

    def contents(self, scene: Points) -> Points:
        """The points that stand clear of every plane, levelled."""
        for plane in self.planes:
            scene = scene.compress(plane.distances(scene) > plane.margin, axis=0)
        return (scene - self.origin) @ self.rotation.T


def find_room(clouds: Sequence[Points], is_room: bool = False) -> Room | None:
    """From the first, middle and last cloud. None if they show no walls or floor, unless `is_room` says otherwise."""
    scenes = _sample_frames(clouds, 3)
    if max(map(len, scenes), default=0) < MIN_SCENE_POINTS:
        return None
    origin = np.median(points := np.vstack(scenes), axis=0)
    planes = find_planes(points, is_room)
    return Room(planes, origin, levelling_rotation(planes)) if planes or is_room else None


def person_clouds(clouds: Sequence[Points], room: Room, name: object) -> Iterator[Points]:
    found = 0
    if background := fit_background(list(map(room.contents, _sample_frames(clouds, SAMPLE_FRAMES)))):
        for scene in map(_subsample, clouds):
            person = background.foreground(room.contents(scene))
            found += (is_person := 0 < len(person) < MAX_PERSON_SHARE * len(scene))
            yield person if is_person else person[:0]
    if found < len(clouds) / 4:
        raise NoPersonError(
            f"{name} shows a room, and no moving person stands clear of its walls and furniture: "
            "film from a still camera, or remove the background."
        )


class PersonTracker:
    """For a live stream, which cannot look ahead. It fits the background to the last `length` frames, now and then."""

    def __init__(self, room: Room, length: int) -> None:
        self._room, self._length, self._seen, self._score = room, length, 0, 0.0
        self._recent: deque[Points] = deque(maxlen=length)
        self._background: BackgroundModel | None = None

    def push(self, cloud: Points) -> list[Points]:
        """The person in this frame: none until someone moves, and in all recent frames when they are newly found."""
        self._recent.append(self._room.contents(_subsample(cloud)))
        self._seen += 1
        revised = self._seen % max(self._length // 2, 1) == 0 and self._refit()
        if self._background is None:
            return []
        return list(map(self._background.foreground, self._recent if revised else [self._recent[-1]]))

    def _refit(self) -> bool:
        """Keeps the model from the clearest motion, so that a pause changes nothing. True if it is far clearer now."""
        self._score *= SCORE_DECAY
        fitted = fit_background(_sample_frames(self._recent, STREAM_SAMPLE_FRAMES))
        if fitted is None or fitted.score < self._score:
            return False
        clearer, self._background, self._score = fitted.score > 4 * self._score, fitted, fitted.score
        return clearer


def _sample_frames(clouds: Sequence[Points], count: int) -> list[Points]:
    return [_subsample(clouds[frame]) for frame in np.linspace(0, len(clouds) - 1, min(count, len(clouds))).astype(int)]


def _subsample(cloud: Points) -> Points:
    if len(points := valid_points(cloud)) <= SCENE_POINTS:
        return points
    return points[np.random.default_rng(0).integers(len(points), size=SCENE_POINTS)]
