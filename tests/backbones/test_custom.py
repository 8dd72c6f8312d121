import json

import pytest
import torch

from fourd_core import InputError, finetune, generate, generate_many, sliding_window
from fourd_core.swit.sampling import SamplingConfig, initial_noise, sample
from fourd_core.swit.window import AttentionWindow
from tests.clips import CAMERA, MESHES_ONLY, walk
from tests.pages import run_page

QUICK = MESHES_ONLY | {"max_frames": 2, "skeleton": "generic"}


@pytest.fixture(scope="module")
def example():
    torch.manual_seed(0)
    return run_page("your-model.md")


@torch.no_grad()
def test_sampling_is_euler_steps_within_the_window(example):
    backbone = example["backbone"]
    conditions = backbone.encode_images([backbone.crop(x[..., :3], x[..., 3] > 127, CAMERA) for x in walk().pictures])
    features = torch.cat([condition.features[0] for condition in conditions])
    latents = torch.cat([initial_noise(backbone, each, 0, frame)[0] for frame, each in enumerate(conditions)])
    with sliding_window(example["transformer"], 8, window=3, self_blocks="full"):
        for sigma in (1.0, 0.5):
            latents = latents + 0.5 * example["velocity"](latents, torch.full((8,), sigma), features)
    sampled = sample(backbone, conditions, SamplingConfig(2, window=AttentionWindow(3, self_blocks="full")))
    torch.testing.assert_close(torch.cat(list(sampled))[:, 0], latents)


@pytest.mark.slow
def test_generate_takes_the_object_and_the_half_and_full_switch(example, frame_folder, tmp_path):
    def first_meshes():
        return [(tmp_path / folder / "00000.ply").read_bytes() for folder in ("meshes", "baseline/meshes")]

    assert example["run"](frame_folder, tmp_path, **QUICK).baseline == "custom, frame by frame"
    half, baseline = first_meshes()
    options = QUICK | {"backbone": example["backbone"], "baseline": True, "self_blocks": "full"}
    list(generate_many([frame_folder], tmp_path, **options))
    full, same_baseline = first_meshes()
    assert half != full != baseline == same_baseline
    settings = json.loads((tmp_path / "report.json").read_text())["settings"]
    assert (settings["backbone"], settings["self_blocks"]) == ("custom", "full")


def test_a_bare_transformer_and_a_fine_tune_are_refused(example, frame_folder, tmp_path):
    with pytest.raises(InputError, match="or a CustomBackbone, not a FluxTransformer2DModel"):
        generate(frame_folder, tmp_path, backbone=example["transformer"], **QUICK)
    with pytest.raises(InputError, match="Fine-tuning takes a backbone's name or folder"):
        finetune(frame_folder, tmp_path / "adapter", backbone=example["backbone"])
