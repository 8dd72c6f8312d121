import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from fourd_core import InputError
from fourd_core.formats.weights import WeightFile, read_weights, write_weights
from fourd_core.training.accelerator import make_accelerator
from fourd_core.training.checkpoint import data_digest
from fourd_core.training.loop import TrainingSchedule, train_steps
from tests.disks import files_in_use, full_disk

RECIPE = {"steps": 2, "seed": 0, "learning_rate": 0.1, "start": None, "data": "abc", "betas": (0.9, 0.99)}


def start(folder, **changes):
    model, recipe = nn.Linear(64, 64), RECIPE | changes
    optimisers, schedule = [torch.optim.Adam(model.parameters())], TrainingSchedule(recipe["steps"])

    def loss(model, number):
        return model(torch.ones(64)).square().mean()

    return train_steps(model, optimisers, loss, schedule, folder, make_accelerator(), recipe=recipe)


@pytest.fixture
def folder(tmp_path):
    list(start(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, r"another --seed \(0, not 1\)"),
        ({"learning_rate": 0.2}, "another --learning-rate"),
        ({"start": "def"}, "another --start"),
        ({"data": "def"}, "another --data"),
        ({"steps": 1}, "is at step 2"),
    ],
)
def test_a_checkpoint_of_another_recipe_is_refused(folder, change, cause):
    with pytest.raises(InputError, match=cause):
        next(start(folder, **change))


def test_a_run_resumes_with_more_steps_and_does_not_keep_its_checkpoint_mapped(folder):
    run = start(folder, steps=3, newer_option=True)
    assert (len(next(run).losses), files_in_use(folder)) == (2, [])
    assert [len(history.losses) for history in run] == [3]


def test_a_full_disk_leaves_the_last_checkpoint_and_weights(folder):
    write_weights(folder / "weights", "test", WeightFile({"x": torch.ones(1)}, {}))
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(InputError, match=r"checkpoint\.safetensors cannot be written"), full_disk(20_000):
        list(start(folder, steps=3))
    with pytest.raises(InputError, match="weights cannot be written"), full_disk(20_000):
        write_weights(folder / "weights", "test", WeightFile({"x": torch.ones(20_000)}, {}))
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    assert read_weights(folder / "weights", "test").tensors == {"x": 1}


def test_a_copy_of_the_data_has_the_same_digest(tmp_path):
    for name, text in {"here": "same", "there": "same", "changed": "longer"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.glb").write_text(text)
    here, there, changed = (data_digest((tmp_path / name).iterdir()) for name in ("here", "there", "changed"))
    assert here == there != changed


@pytest.mark.slow
def test_accelerate_takes_neither_a_macs_gpu_nor_its_configs_precision():
    """In a new process, because Accelerate's state is global."""
    program = """
import torch
from accelerate import PartialState
from fourd_core.training.accelerator import make_accelerator
PartialState.default_device = torch.device("mps")
for accelerator in make_accelerator(), make_accelerator():
    print(accelerator.device, accelerator.mixed_precision, accelerator.native_amp)
"""
    variables = os.environ | {"ACCELERATE_MIXED_PRECISION": "fp16", "CUDA_VISIBLE_DEVICES": ""}
    assert subprocess.check_output([sys.executable, "-c", program], env=variables, text=True) == "cpu no False\n" * 2
