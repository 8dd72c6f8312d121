"""Run by test_zero_gpu.py. `spaces` is real, and talks to a mock of its scheduler. The CPU stands in for the GPU."""

import os
import threading
from contextvars import copy_context
from dataclasses import astuple
from types import SimpleNamespace
from urllib.parse import urlsplit

import gradio as gr
import pytest
import torch
from starlette.datastructures import Headers

if torch.version.cuda is None:  # What `spaces` reads on import, and a CPU build of torch lacks.
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "12.8", None, bool

import spaces

from fourd_core import GenerateSettings, InputError
from fourd_core.pipelines import stages
from fourd_core.pipelines.mask_editing import Click
from fourd_core.progress import silent
from fourd_core.runtime.features import loading_lock
from fourd_core.ui import zero_gpu
from fourd_core.ui.clips import Trim
from fourd_core.ui.quota import visitor_quota
from fourd_core.ui.session import Cancelled
from fourd_core.ui.users import UserState
from tests.mock_server import mock_server
from tests.ui.small import shrink

DAILY_SECONDS, DURATION_FACTOR = 120, 1.5


@pytest.fixture(scope="module")
def server():
    """Started once, since the forked workers inherit its socket."""
    scheduler = SimpleNamespace()

    def respond(path, query, body):
        if path == "/schedule":
            scheduler.booked.append(int(query["durationSeconds"]))
            if query.get("token") == "expired":
                return 401, {}
            if scheduler.refusing:
                return 429, {"left": 0, "wait": 3600}
        return 200, {"idle": False, "nvidiaIndex": 0, "nvidiaUUID": "mock", "allowToken": "mock"}

    with mock_server(respond, urlsplit(os.environ["SPACES_ZERO_DEVICE_API_URL"]).port):
        yield scheduler


@pytest.fixture(autouse=True)
def scheduler(server, monkeypatch):
    server.booked, server.refusing = [], False
    monkeypatch.setattr(zero_gpu, "DEVICE", "cpu")
    for needs_hardware in ("init", "move"):
        monkeypatch.setattr(spaces.zero.torch, needs_hardware, lambda *_, **__: None)
    # As a CUDA build of torch answers, whose optimisers then ask for a CUDA stream if CUDA is said to be available.
    monkeypatch.setattr(torch._C, "_accelerator_getAccelerator", lambda: torch.device("cuda"))
    return server


@pytest.fixture
def user(tmp_path):
    yield (user := UserState(tmp_path))
    user.close()


def outcome(state):
    """The status, once the tab's jobs have ended."""
    state.session.wait()
    return state.session.status.text


def make(video):
    video.make(*astuple(video.trim), *astuple(video.model)[:3], False)
    return outcome(video)


def test_a_gpu_is_booked_only_for_models_and_the_cpu_takes_over_when_it_is_refused(user, scheduler, clip, monkeypatch):
    video, here = user.video, []
    monkeypatch.setattr("fourd_core.ui.video.asset_maker.AssetMaker.update", lambda maker, result, progress: None)
    shrink(monkeypatch)
    video.open(clip)
    video.set_trim(0, 0.2, 10)
    assert ("2 of 2 frames" in outcome(video), scheduler.booked) == (True, [])

    with monkeypatch.context() as patch:  # What the worker appends stays in the worker.
        sample = stages.sample
        patch.setattr(stages, "sample", lambda *arguments: here.append(1) or sample(*arguments))
        assert "Made 2 meshes" in make(video)
        assert "Made 2 meshes" in make(video)
    assert (len(scheduler.booked), here) == (1, [])

    user.path.use_first_tab(30, None)
    assert "Found the path" in outcome(user.path)
    video.click(Click(0, (120, 100), "pick"))
    video.track()
    assert ("with SAM 2.1" in outcome(video), len(scheduler.booked)) == (True, 2)

    scheduler.refusing = True
    assert "Made 2 meshes" in make(video)
    assert "made on the CPU" in video.result.report.warnings[-1]


def test_triposgs_default_trim_fits_a_days_quota_and_is_not_run_on_the_cpu(user, scheduler, tiny_folder, monkeypatch):
    monkeypatch.setenv("FOURD_TRIPOSG", str(tiny_folder))
    video, scheduler.refusing = user.video, True
    video.choose_model("triposg", 5, "per-frame", False)
    video.open_example("horse")
    assert "The trim was shortened" in outcome(video)
    assert "TripoSG got no GPU: trim the clip" in make(video)
    sam = zero_gpu.SAM_STARTUP_SECONDS + zero_gpu.SAM_FRAME_SECONDS * Trim().frames
    assert DURATION_FACTOR * (scheduler.booked[-1] + sam) <= DAILY_SECONDS


@pytest.mark.filterwarnings("ignore:Error while decoding")
def test_a_job_books_with_a_new_token_and_says_so_if_it_has_only_an_expired_one(user, tmp_path, monkeypatch):
    def request(token):
        return gr.Request(headers=Headers({"x-ip-token": token}))

    def page(stage, done, total):
        if user.quota.wanted:
            user.quota.answer(request("new"))

    def book(progress):
        gr.context.LocalContext.request.set(request("expired"))
        visitor_quota.set(user.quota)
        zero_gpu._run_on_gpu(load_and_refuse, 5, tmp_path, tmp_path, GenerateSettings(), progress)

    with monkeypatch.context() as patch, pytest.raises(zero_gpu._Refused) as refusal:
        patch.setattr("fourd_core.ui.quota.ANSWER_SECONDS", 0)
        copy_context().run(book, silent)
    assert "token expired" in refusal.value.advice
    with pytest.raises(InputError, match="Lock taken"):
        copy_context().run(book, page)


@pytest.mark.parametrize("fused", [False, True])
def test_optimisers_step_in_the_main_process(user, fused):
    def step(progress):
        (weight := torch.ones(1, requires_grad=True)).sum().backward()
        torch.optim.AdamW([weight], fused=fused).step()
        return weight.item()

    assert user.finetuning.session.submit(step).result() < 1


def load_and_refuse(clip, output, settings, progress):
    raise InputError(f"Lock taken: {loading_lock.acquire(timeout=5)}.")


def endless(clip, output, settings, progress):
    try:
        while True:
            progress("Looping", 0, None)
    finally:
        output.touch()


def test_the_worker_can_load_a_model_though_another_thread_was_loading_one_and_its_errors_come_back(tmp_path):
    def load():
        with loading_lock:
            loading.set()
            threading.Event().wait(1)

    loading = threading.Event()
    threading.Thread(target=load).start()
    loading.wait()
    with pytest.raises(InputError, match="Lock taken: True"):
        zero_gpu._run_on_gpu(load_and_refuse, 5, tmp_path, tmp_path, GenerateSettings(), silent)


def test_cancelling_waits_for_the_worker_to_stop(tmp_path):
    def cancel(stage, done, total):
        if stage == "Looping":
            raise Cancelled

    with pytest.raises(Cancelled):
        zero_gpu._run_on_gpu(endless, 5, tmp_path, tmp_path / "stopped", GenerateSettings(), cancel)
    assert (tmp_path / "stopped").exists()
