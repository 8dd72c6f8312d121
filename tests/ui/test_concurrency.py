"""Many visitors on one machine."""

import threading
from urllib.parse import quote

import httpx
import psutil
import pytest

from fourd_core.ui.queues import JobQueue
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
