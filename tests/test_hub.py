import huggingface_hub.constants
import pytest

from fourd_core.errors import InputError
from fourd_core.hub import DINOV2, fetch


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
