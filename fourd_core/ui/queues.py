"""The queues in which all visitors' jobs take turns, and the cores that they share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from fourd_core.errors import InputError
from fourd_core.progress import Progress
from fourd_core.runtime.threads import MAX_WORKERS, workers

MAX_WAITING = 200
RECHECK_SECONDS = 0.2
TORCH_THREADS = torch.get_num_threads()

_jobs = ContextVar("jobs", default=0)
"""How many were running when this job last took its share."""


class JobQueue:
    """First come, first served, one at a time. Gradio's own queue drops a job when its page disconnects."""

    def __init__(self) -> None:
        self._tickets: list[int] = []
        """The threads of the jobs, in their order."""
        self._changed = threading.Condition()

    @property
    def is_busy(self) -> bool:
        return bool(self._tickets)

    @contextmanager
    def turn(self, progress: Progress) -> Iterator[None]:
        """`progress` is told the place in the queue, and leaves it by raising."""
        ticket = threading.get_ident()
        try:
            with self._changed:
                self._join(ticket, progress)
            yield
        finally:
            with self._changed:
                self._tickets.remove(ticket)
                self._changed.notify_all()

    def give_way(self, progress: Progress) -> None:
        """Within a turn: go to the back of the queue, and wait for the next."""
        with self._changed:
            self._tickets.remove(ticket := threading.get_ident())
            self._changed.notify_all()
            self._join(ticket, progress)

    def _join(self, ticket: int, progress: Progress) -> None:
        self._tickets.append(ticket)
        while ahead := self._tickets.index(ticket):
            if ahead > MAX_WAITING:
                raise InputError("The app is too busy to take another job: try again later.")
            progress(f"Waiting for {ahead} other {'job' if ahead == 1 else 'jobs'}", 0, None)
            self._changed.wait(RECHECK_SECONDS)


MODEL_QUEUE = JobQueue()
"""Masks, meshes, rigs and paths. Since they share a queue, two of them never open one output folder at once."""
TRAINING_QUEUE = JobQueue()
ACTION_QUEUE = JobQueue()


def share_cores() -> None:
    """Limit the calling job's threads to its share. Threads that outnumber the cores mostly wait for each other."""
    jobs = max(sum(queue.is_busy for queue in (MODEL_QUEUE, TRAINING_QUEUE, ACTION_QUEUE)), 1)
    if jobs != _jobs.get():
        _jobs.set(jobs)
        workers.set(max(MAX_WORKERS // jobs, 1))
        torch.set_num_threads(max(TORCH_THREADS // jobs, 1))
