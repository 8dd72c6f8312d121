"""Stages over a stream of frames, each with a rolling cache.

A stage that looks W frames ahead runs W frames behind its input and holds 2W + 1 frames, whatever the clip's length.
Frames are pushed along the stages, not pulled through nested generators, whose depth would limit layers times steps.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Held = TypeVar("Held")


class Stage(Generic[T, Held]):
    """Caches `keep` of each item. `finish` gets what is cached within `reach` of an item, and its place in that."""

    def __init__(self, reach: int, keep: Callable[[T], Held], finish: Callable[[Sequence[Held], int], T]) -> None:
        self.reach, self.keep, self.finish = reach, keep, finish
        self.held: deque[Held] = deque()
        self.centre = 0

    @property
    def waiting(self) -> int:
        return len(self.held) - self.centre

    def push(self, item: T) -> T | None:
        self.held.append(self.keep(item))
        return self.pop() if self.waiting > self.reach else None

    def pop(self) -> T:
        result = self.finish(self.held, self.centre)
        if self.centre == self.reach:
            self.held.popleft()
        else:
            self.centre += 1
        return result


def each(function: Callable[[T], T]) -> Stage[T, T]:
    """A stage that needs no neighbours."""
    return Stage(0, function, lambda held, centre: held[centre])


def run(stages: Sequence[Stage[T, Any]], items: Iterable[T]) -> Iterator[T]:
    def pushed(item: T, first: int) -> Iterator[T]:
        for stage in stages[first:]:
            if (result := stage.push(item)) is None:
                return
            item = result
        yield item

    for item in items:
        yield from pushed(item, 0)
    for number, stage in enumerate(stages):
        while stage.waiting:
            yield from pushed(stage.pop(), number + 1)
