"""One visitor's files and jobs in one tab. Jobs run on the server's own threads, whether or not a page is connected."""

import logging
import os
import re
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fourd_core.errors import InputError
from fourd_core.progress import Progress
from fourd_core.ui.queues import RECHECK_SECONDS, JobQueue, share_cores
from fourd_core.ui.time_left import TimeLeft
from fourd_core.ui.wording import in_page_words

log = logging.getLogger(__name__)

STOPPED = "Stopped."

Job = Callable[..., Any]
"""Takes a progress callback, and then its own arguments."""

_error_line = ContextVar("error_line", default="")


@contextmanager
def errors_shown_in(line: str) -> Iterator[None]:
    """Name the page's line for errors that arise here, or in the jobs that are submitted here."""
    token = _error_line.set(line)
    try:
        yield
    finally:
        _error_line.reset(token)


class Cancelled(Exception):
    """Raised through the progress callback."""


@dataclass(frozen=True)
class Status:
    text: str
    is_error: bool = False
    error_line: str = field(default_factory=_error_line.get)


@dataclass(frozen=True)
class Question:
    text: str
    on_yes: Callable[[], None]
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    """Tells the page that the same words are a new question."""
    error_line: str = field(default_factory=_error_line.get)


@dataclass(eq=False)
class _Task:
    job: Job
    waits_while: Callable[[], bool] = lambda: False
    is_needed: Callable[[], bool] = lambda: True
    progress: tuple[str, int, int | None] = ("Starting", 0, None)
    time_left: TimeLeft = field(default_factory=TimeLeft)
    started: bool = False
    cancelled: bool = False


class Session:
    def __init__(self, served: Path, queue: JobQueue) -> None:
        self.folder = served / "sessions" / secrets.token_hex(16)
        """Its files are served to anyone who knows their paths, so its name cannot be guessed."""
        self.status = Status("")
        self.question: Question | None = None
        self.controls_version = secrets.token_hex(4)
        self.lock = threading.RLock()
        """Held while a control's handler runs."""
        self._served, self._queue, self._worker = served, queue, ThreadPoolExecutor(1)
        self._tasks: list[_Task] = []
        self._discarded: list[Path] = []
        self._idle: tuple[Job, Callable[[], bool]] | None = None

    def submit(self, job: Job, *arguments: Any, waits_while: Callable[[], bool] = lambda: False) -> Future[Any]:
        """Run `job` after this session's earlier jobs. Its result is None if it fails or is cancelled.

        It joins the queue only once `waits_while` is false, so that it can follow a job of the first tab's.
        """
        self.say("")
        future = self._start(_Task(job, waits_while), arguments)
        if self._idle:
            idle_job, is_needed = self._idle
            self.cancel(idle_job)
            self._start(_Task(idle_job, is_needed=is_needed), ())
        return future

    def when_idle(self, job: Job, is_needed: Callable[[], bool]) -> None:
        """From now on, run `job` after the others whenever it is needed. A new one interrupts it, so it must resume."""
        self._idle = job, is_needed

    def cancel(self, *jobs: Job, running: bool = True) -> None:
        """Cancel the runs of `jobs` that are waiting, and the one that is `running`."""
        for task in self._live_tasks:
            task.cancelled |= task.job in jobs and (running or not task.started)

    def cancel_all(self) -> None:
        if tasks := self._live_tasks:
            self.cancel(*(task.job for task in tasks))
            self.say(STOPPED)

    def count(self, job: Job) -> int:
        """How many runs of `job` are running or waiting."""
        return sum(task.job == job for task in self._live_tasks)

    @property
    def progress(self) -> tuple[str, int, int | None] | None:
        return next((task.progress for task in self._live_tasks), None)

    @property
    def time_left(self) -> str:
        return next((task.time_left.text for task in self._live_tasks), "")

    def expect(self, costs: Mapping[str, float]) -> None:
        """For the running job to call, so that its time left covers all its stages. See `TimeLeft`."""
        self._tasks[0].time_left = TimeLeft(costs)

    def give_way(self, progress: Progress) -> None:
        """For the running job to call before work that nobody is waiting for. The jobs in the queue go first."""
        self._queue.give_way(progress)

    def wait(self) -> None:
        """Until the jobs that have been submitted end."""
        self._worker.submit(lambda: None).result()

    def say(self, text: str, is_error: bool = False) -> None:
        self.status = Status(text, is_error)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Show an `InputError` as the status, with the server's folders cut from its paths."""
        try:
            yield
        except InputError as error:
            folders = re.escape(f"{self._served}{os.sep}") + rf"(?:[\w-]+{re.escape(os.sep)})*"
            self.say(re.sub(folders, "", in_page_words(error)), is_error=True)

    def confirm(self, losses: list[str], action: Callable[[], None]) -> None:
        """Do `action`; or first ask, if it has `losses`, such as "discard your 3 clicks"."""
        if losses:
            self.question = Question(f"This will {' and '.join(losses)}.", action)
        else:
            action()

    def answer(self, yes: bool) -> None:
        question, self.question = self.question, None
        if question and yes:
            with errors_shown_in(question.error_line), self.reporting_errors():
                question.on_yes()
        self.refresh_controls()

    def refresh_controls(self) -> None:
        """Have the page set this tab's controls from the state, which has changed them or refused a change."""
        self.controls_version = secrets.token_hex(4)

    def new_folder(self, kind: str) -> Path:
        """A new name for every version of a result, so that the browser never shows a cached one."""
        folder = self.folder / f"{kind}-{secrets.token_hex(4)}"
        folder.mkdir(parents=True)
        return folder

    def keep(self, file: Path) -> Path:
        """A copy that lasts as long as the session. Gradio shares identical uploads, and deletes old ones."""
        return Path(shutil.copyfile(file, self.new_folder("file") / file.name))

    def discard(self, folder: Path) -> None:
        """Delete it when the next job starts. Until then a page may still be fetching from it."""
        self._discarded.append(folder)

    def close(self) -> None:
        self.cancel_all()
        self._worker.shutdown()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def _live_tasks(self) -> list[_Task]:
        return [task for task in list(self._tasks) if not task.cancelled]

    def _start(self, task: _Task, arguments: tuple[Any, ...]) -> Future[Any]:
        self._tasks.append(task)
        # The context holds the error line, and the visitor whose ZeroGPU quota is spent.
        return self._worker.submit(copy_context().run, self._run, task, arguments)

    def _run(self, task: _Task, arguments: tuple[Any, ...]) -> Any:
        def progress(stage: str, done: int, total: int | None) -> None:
            if task.cancelled:
                raise Cancelled
            share_cores()
            task.progress = stage, done, total
            task.time_left.update(stage, done, total)

        try:
            if not task.is_needed():
                return None
            while task.waits_while():
                progress("Waiting for the first tab's result", 0, None)
                time.sleep(RECHECK_SECONDS)
            with self.reporting_errors(), self._queue.turn(progress):
                task.started = True
                progress("Starting", 0, None)
                while self._discarded:
                    shutil.rmtree(self._discarded.pop(), ignore_errors=True)
                return task.job(progress, *arguments)
        except Cancelled:
            pass
        except Exception:
            log.exception("A job failed.")
            self.say("That failed because of a bug in fourd. The server's log has the details.", is_error=True)
        finally:
            self._tasks.remove(task)
        return None
