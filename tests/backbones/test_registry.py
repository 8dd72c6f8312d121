import logging
import shutil
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import constants

from fourd_core import FinetuneSettings, GenerateSettings
from fourd_core.backbones import registry
from fourd_core.backbones.registry import announce_backbone, backbone_name, record_check
from fourd_core.runtime.hub import TRIPOSG


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """A pretend GPU, and nothing downloaded."""
    gpu = SimpleNamespace(gigabytes=80)
    monkeypatch.setattr(registry, "gpu_memory", lambda device: gpu.gigabytes * 1e9)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.delenv(TRIPOSG.folder_variable, raising=False)
    return gpu


def download(tiny_folder, tmp_path):
    snapshots = tmp_path / "hub" / "models--VAST-AI--TripoSG" / "snapshots"
    return shutil.copytree(tiny_folder, snapshots / TRIPOSG.revision, copy_function=shutil.copyfile)


def test_auto_takes_triposg_only_while_its_downloaded_weights_have_passed_the_check(gpu, tiny_folder, tmp_path):
    def chosen():
        return backbone_name(GenerateSettings())

    assert chosen() == "compact"
    folder = download(tiny_folder, tmp_path)
    assert chosen() == "compact"
    for passed, name in ((True, "triposg"), (False, "compact"), (True, "triposg")):
        record_check(GenerateSettings(backbone="triposg"), passed)
        assert chosen() == name
    (folder / "vae" / "config.json").write_text("{}")
    assert chosen() == "compact"


@pytest.mark.parametrize(
    ("gigabytes", "job", "name"),
    [
        (8, GenerateSettings(), "compact"),
        (15.8, GenerateSettings(), "triposg"),
        (15.8, GenerateSettings(window=11), "compact"),
        (15.8, FinetuneSettings(dtype="float32"), "compact"),
        (24, FinetuneSettings(dtype="bfloat16"), "triposg"),
        (24, FinetuneSettings(dtype="bfloat16", full=True), "compact"),
        (24, FinetuneSettings(dtype="bfloat16", preset="paper"), "compact"),
    ],
)
def test_auto_goes_by_the_memory_that_the_job_needs(gpu, tiny_folder, tmp_path, gigabytes, job, name):
    record_check(GenerateSettings(backbone=download(tiny_folder, tmp_path)), passed=True)
    gpu.gigabytes = gigabytes
    assert backbone_name(job) == name


def test_the_choice_is_printed_with_the_way_to_the_other(gpu, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("fourd_core"), "propagate", True)
    with caplog.at_level(logging.INFO, "fourd_core"):
        announce_backbone(SimpleNamespace(name="compact", device=torch.device("cpu")), GenerateSettings())
    assert "Backbone: compact, on cpu. --backbone triposg is chosen once `fourd check` has passed" in caplog.text
