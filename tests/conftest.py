import os
import shutil

import numpy as np
import pytest
import torch
from hypothesis import settings

from fourd_core import GenerateSettings, generate
from fourd_core.backbones.registry import load_backbone
from fourd_core.formats.meshes import write_ply
from fourd_core.runtime.hub import data_folder
from tests.clips import FINISHED, save_frames, walk

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    """Each worker of a parallel run has one core, so it and what it starts use one thread."""
    if not hasattr(config, "workerinput") and config.getoption("numprocesses"):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests stay on one worker, as do all that share the app. Those come first, since they take longest.

    A test that needs the finished run is slow.
    """
    items.sort(key=lambda item: "app" not in item.fixturenames)
    for item in items:
        item.add_marker(pytest.mark.xdist_group("app" if "app" in item.fixturenames else item.path.stem))
        if "finished" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"Only GPU tests may skip in CI. {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    if not data_folder().is_dir():
        pytest.skip("needs the data folder that FOURD_DATA names")
    return data_folder()


@pytest.fixture(scope="session", autouse=True)
def compact_by_default():
    """On a machine with a large GPU, `auto` may choose TripoSG."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fourd_core.backbones.registry.gpu_memory", lambda device: 0)
        yield


@pytest.fixture(scope="session")
def tiny_folder(data):
    """A TripoSG checkpoint in the official layout, with small sizes and random weights."""
    return data / "triposg" / "tiny"


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return load_backbone(GenerateSettings(backbone=str(tiny_folder), device="cpu", dtype="float32", tokens=24))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def backbone():
    return load_backbone(GenerateSettings(device="cpu", dtype="float32"))


@pytest.fixture(scope="session")
def frame_folder(tmp_path_factory):
    """The walk as transparent PNGs. Tests must not change it."""
    return save_frames(tmp_path_factory.mktemp("walk"), walk().pictures)


@pytest.fixture(scope="session")
def finished(frame_folder, tmp_path_factory):
    """A run on the walk, with its baseline. Tests must not change it."""
    return generate(frame_folder, tmp_path_factory.mktemp("finished"), baseline=True, **FINISHED)


@pytest.fixture
def earlier(finished, tmp_path):
    """A copy of that run's folder, to change."""
    return shutil.copytree(finished.folder, tmp_path / "earlier")


@pytest.fixture(scope="session")
def truth_folder(tmp_path_factory):
    """The walk's true meshes."""
    folder = tmp_path_factory.mktemp("truth")
    for index, mesh in enumerate(walk().meshes):
        write_ply(folder / f"{index}.ply", mesh)
    return folder
