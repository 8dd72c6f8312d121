import threading
from concurrent.futures import CancelledError
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub.constants
import pytest

from fourd_core.errors import InputError
from fourd_core.runtime.hub import DINOV2, HubModel, fetch


@pytest.fixture
def offline(monkeypatch):
    fetch(DINOV2)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))


def test_a_cached_model_needs_no_network(offline):
    assert (fetch(DINOV2) / "model.safetensors").is_file()


def test_a_first_run_offline_says_what_to_do(offline, empty_cache):
    with pytest.raises(InputError, match=r"dinov2-small \(88 MB\) could not be downloaded.*FOURD_DINOV2"):
        fetch(DINOV2)


def test_a_folder_may_stand_in_if_it_is_whole(monkeypatch, tmp_path):
    cached = fetch(DINOV2)
    monkeypatch.setenv("FOURD_DINOV2", str(tmp_path))
    (tmp_path / "config.json").write_bytes((cached / "config.json").read_bytes())
    with pytest.raises(InputError, match=r"lacks model\.safetensors"):
        fetch(DINOV2)
    (tmp_path / "model.safetensors").write_bytes((cached / "model.safetensors").read_bytes()[: 10**6])
    with pytest.raises(InputError, match=r"only part of facebook/dinov2-small \(88 MB\).*again, or set FOURD_DINOV2"):
        fetch(DINOV2)


class DroppingHub(BaseHTTPRequestHandler):
    """Announces a file, and hangs up before sending any of it."""

    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"X-Repo-Commit": "0" * 40, "ETag": "abc", "Content-Length": "1000"}.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_HEAD


def test_a_dropped_download_is_one_sentence(empty_cache, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), DroppingHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        download = partial(huggingface_hub.hf_hub_download, endpoint=address, token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        with pytest.raises(InputError, match=r"could not be downloaded \(peer closed connection.*FOURD_DINOV2"):
            fetch(DINOV2)
        server.shutdown()


@pytest.fixture
def xet_model(empty_cache, monkeypatch, tmp_path):
    """Two files of 2 MB, each reported to two bars as Xet does."""

    def download(repository, name, revision, tqdm_class):
        assert revision == "0" * 40
        for bar in [tqdm_class(total=2e6), tqdm_class(total=2e6)] * 2:
            bar.update(10**6)
        (tmp_path / name).write_bytes(bytes(2 * 10**6))
        return str(tmp_path / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return HubModel("some/model", "0" * 40, 4, "FOURD_SOME", ("a.bin", "b.bin"))


def test_progress_counts_each_byte_once(xet_model):
    reports = []
    fetch(xet_model, lambda stage, done, total: reports.append(done))
    assert reports == [1, 1, 2, 2, 3, 3, 4, 4]


def test_a_cancelled_download_is_not_taken_for_a_failed_one(xet_model):
    def cancel(*_):
        raise CancelledError

    with pytest.raises(CancelledError):
        fetch(xet_model, cancel)
