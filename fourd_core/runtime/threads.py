"""Work on several frames, or several steps, at once. NumPy, OpenCV and our compiled loops release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from fourd_core.progress import Progress

R = TypeVar("R")

MAX_WORKERS = min(os.cpu_count() or 1, 8)
RELAY_SECONDS = 0.1

workers = ContextVar("workers", default=MAX_WORKERS)
"""The size of this job's thread pools."""

_native_pools = cache(ThreadpoolController)
"""Finding the loaded libraries takes longer than many a frame's work."""


class _Abandoned(Exception):
    """Raised through the progress callback of a step whose result is no longer wanted."""


def thread_map(function: Callable[..., R], *iterables: Iterable[Any]) -> Iterator[R]:
    """`map` on a thread pool, with only a few items in flight, so that memory does not grow with the clip."""
    pending, count = deque[Future[R]](), workers.get()
    with _one_blas_thread(), ThreadPoolExecutor(count) as pool:
        for arguments in zip(*iterables, strict=False):
            pending.append(pool.submit(function, *arguments))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def overlapped(progress: Progress, *steps: Callable[[Progress], Any]) -> list[Any]:
    """The results of independent `steps`, which run at once. The first that fails or is cancelled stops the later ones.

    `progress` is called on this thread alone, and gets all of each step's reports once those before it have ended.
    """
    reports = [deque[tuple[str, int, int | None]]() for _ in steps[1:]]
    abandoned = threading.Event()

    def record(number: int, stage: str, done: int, total: int | None) -> None:
        if abandoned.is_set():
            raise _Abandoned
        reports[number].append((stage, done, total))

    with _one_blas_thread(), ThreadPoolExecutor(len(steps)) as pool:
        later = [pool.submit(copy_context().run, step, partial(record, i)) for i, step in enumerate(steps[1:])]
        try:
            results = [steps[0](progress)]
            for future, waiting in zip(later, reports, strict=True):
                while wait([future], RELAY_SECONDS).not_done or waiting:
                    while waiting:
                        progress(*waiting.popleft())
                results.append(future.result())
        finally:
            abandoned.set()
    return results


def _one_blas_thread() -> AbstractContextManager[object]:
    """BLAS's own threads gain nothing on matrices this small, and spin on the cores that ours need."""
    return _native_pools().limit(limits=1, user_api="blas")
