"""Many visitors on one machine."""

import threading
from urllib.parse import quote

import httpx
import psutil
import pytest
import torch

from fourd_core.progress import silent
from fourd_core.runtime.threads import workers
from fourd_core.ui.queues import MODEL_QUEUE, TRAINING_QUEUE, JobQueue
from fourd_core.ui.session import Session
from tests.programs import PATIENCE, ROOT


def test_visitors_wait_their_turn_and_may_leave_the_queue(tmp_path, monkeypatch):
    def report(time_left, stage, done, total):
        with changed:
            changed.notify_all()

    def until(session, stage):
        with changed:
            assert changed.wait_for(lambda: session.progress[0] == stage, PATIENCE)

    def endless(progress):
        while not threading.Event().wait(0.01):
            progress("Working", 0, None)

    changed, queue = threading.Condition(), JobQueue()
    monkeypatch.setattr("fourd_core.ui.time_left.TimeLeft.update", report)
    sessions = first, canceller, last = [Session(tmp_path, queue) for _ in range(3)]
    for session, stage in zip(
        sessions, ("Working", "Waiting for 1 other job", "Waiting for 2 other jobs"), strict=True
    ):
        session.submit(endless)
        until(session, stage)
    for leaver, stage in ((canceller, "Waiting for 1 other job"), (first, "Working")):
        leaver.close()
        until(last, stage)
    last.close()


def test_a_job_that_gives_way_goes_on_after_those_that_were_waiting(tmp_path):
    def patient(progress):
        started.set()
        while not (waiting := other.progress) or not waiting[0].startswith("Waiting"):
            threading.Event().wait(0.01)
        first.give_way(progress)
        order.append("first")

    order, queue, started = [], JobQueue(), threading.Event()
    first, other = Session(tmp_path, queue), Session(tmp_path, queue)
    done = first.submit(patient)
    assert started.wait(PATIENCE)
    other.submit(lambda progress: order.append("other"))
    done.result(PATIENCE)
    assert order == ["other", "first"]


def test_two_jobs_at_once_take_half_of_the_cores_each(tmp_path, monkeypatch):
    def shares(progress):
        progress("Working", 0, None)
        return torch.get_num_threads(), workers.get()

    monkeypatch.setattr("fourd_core.ui.queues.TORCH_THREADS", 4)
    monkeypatch.setattr("fourd_core.ui.queues.MAX_WORKERS", 8)
    session, before = Session(tmp_path, MODEL_QUEUE), torch.get_num_threads()
    with TRAINING_QUEUE.turn(silent):
        shared = session.submit(shares).result()
    alone = session.submit(shares).result()
    torch.set_num_threads(before)
    assert (shared, alone) == ((2, 4), (4, 8))


@pytest.mark.slow
def test_no_other_file_is_served_and_no_folder_is_listed(address, clip, uploads):
    (uploads / "sessions").mkdir(exist_ok=True)
    climbing = f"{uploads}/sessions/{'../' * len(uploads.parts)}..{clip}"
    for path in (clip, climbing, ROOT / "app.py", "app.py", uploads, uploads / "sessions"):
        assert httpx.get(f"{address}/gradio_api/file={quote(str(path), safe='')}").status_code in (403, 404)


@pytest.mark.slow
def test_it_listens_on_this_machine_only(app):
    sockets = psutil.Process(app.process.pid).net_connections()
    assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}
