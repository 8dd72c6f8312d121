"""Work on several frames at once. NumPy, OpenCV and our compiled loops release the GIL while they run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

R = TypeVar("R")

WORKERS = min(os.cpu_count() or 1, 4)

_native_pools = cache(ThreadpoolController)
"""Finding the loaded libraries takes longer than many a frame's work."""


def thread_map(function: Callable[..., R], *iterables: Iterable[Any]) -> Iterator[R]:
    """`map` on a thread pool, with only a few items in flight, so that memory does not grow with the clip."""
    pending: deque[Future[R]] = deque()
    # BLAS's own threads gain nothing on matrices this small, and spin on the cores that ours need.
    with _native_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(WORKERS) as pool:
        for arguments in zip(*iterables, strict=False):
            pending.append(pool.submit(function, *arguments))
            if len(pending) > WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
