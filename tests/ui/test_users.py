"""How long a visitor's work lasts."""

import threading

import httpx
import pytest

from fourd_core.ui.users import IDLE_MINUTES, UserRegistry


@pytest.mark.slow
def test_an_event_that_fires_before_the_page_has_its_token_is_ignored(address):
    config = httpx.get(f"{address.rstrip('/')}/config").json()
    (sync,) = (each["id"] for each in config["components"] if each["props"].get("elem_id") == "sync")
    events = [event["id"] for event in config["dependencies"] if event["inputs"] == [sync] and not event["queue"]]
    assert len(events) > 10
    with httpx.Client(base_url=address) as client:
        for event in events:
            request = {"fn_index": event, "data": [None], "session_hash": "early"}
            assert client.post("/gradio_api/run/predict", json=request).status_code == 200


def test_an_idle_visitors_job_is_stopped_and_their_files_are_deleted(tmp_path):
    def endless(progress):
        started.set()
        while True:
            progress("Waiting", 0, None)

    users, started = UserRegistry(tmp_path), threading.Event()
    idle, returned = users["idle"], users["returned"]
    assert idle.video.session.folder != returned.video.session.folder
    folders = [user.video.session.new_folder("result") for user in (idle, returned)]
    job = idle.finetuning.session.submit(endless)
    started.wait()
    for user in (idle, returned):
        user.last_seen -= 60 * IDLE_MINUTES + 1
    assert users["returned"] is returned
    users.close_idle()
    assert (job.done(), "idle" in users, [folder.exists() for folder in folders]) == (True, False, [False, True])
    users.close_all()
    assert list((tmp_path / "sessions").iterdir()) == []
