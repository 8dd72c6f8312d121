import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from safetensors.torch import load_file, save_file
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fourd_core import GenerateSettings, InputError, generate
from fourd_core.backbones.registry import cost_warning, load_backbone
from fourd_core.backbones.triposg.backbone import TripoSG
from fourd_core.backbones.triposg.checkpoint import WEIGHTS
from fourd_core.backbones.triposg.dit import DitCondition
from fourd_core.backbones.triposg.preprocessing import crop_and_pad
from fourd_core.backbones.triposg.presets import SamplingPreset, choose_preset, sampling_flops
from fourd_core.backbones.triposg.vae import Vae
from fourd_core.cli.main import main
from fourd_core.formats.meshes import read_mesh
from fourd_core.swit.backbone import Shape
from fourd_core.swit.sampling import SamplingConfig, sample
from fourd_core.swit.window import AttentionWindow
from tests.clips import CAMERA, MESHES_ONLY, walk

QUICK = {"steps": 2, "tokens": 24, "resolution": 24, "max_frames": 2, "device": "cpu", "skeleton": "generic"}


@pytest.mark.slow
def test_generate_runs_a_checkpoint_folder(tiny_folder, frame_folder, tmp_path, capsys):
    flags = [word for name, value in QUICK.items() for word in (f"--{name}", str(value))]
    main(
        [
            "generate",
            str(frame_folder),
            "-o",
            str(tmp_path),
            "--backbone",
            str(tiny_folder),
            "--baseline",
            *flags,
            "--no-rig",
            "--no-trajectory",
        ]
    )
    assert re.search(
        r"Warning: TripoSG is a download of 7\.9 GB.* expect about.*\nBackbone: triposg", capsys.readouterr().err
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["baseline"], report["settings"]["guidance"]) == ("TripoSG, frame by frame", 7)
    meshes = [read_mesh(file) for file in sorted(tmp_path.glob("**/meshes/*.ply"))]
    assert len(meshes) == 4
    assert all(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).is_watertight for mesh in meshes)
    assert max(np.abs(mesh.bounds).max() for mesh in meshes) == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
def test_a_frame_with_no_surface_repeats_its_neighbour(tiny_folder, frame_folder, tmp_path, monkeypatch):
    real, empty = Vae.decode, iter([False, True] + [True] * 2)

    def decode(vae, latents):
        return (lambda points: torch.ones(points.shape[:2])) if next(empty) else real(vae, latents)

    monkeypatch.setattr(Vae, "decode", decode)
    result = generate(frame_folder, tmp_path, backbone=str(tiny_folder), **QUICK, **MESHES_ONLY)
    assert "TripoSG made no surface in 1 of 2 frames, which repeat the nearest mesh." in result.warnings
    with pytest.raises(InputError, match="no surface in any frame"):
        generate(frame_folder, tmp_path, backbone=str(tiny_folder), seed=1, **QUICK, **MESHES_ONLY)
    assert len(list(tmp_path.glob("meshes/*.ply"))) == 2


def test_running_out_of_memory_says_what_to_lower_and_keeps_the_masks(tiny_folder, frame_folder, tmp_path, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(TripoSG, "encode_images", exhausted)
    with pytest.raises(InputError, match=r"lower --key-cache .* --window .* --tokens"):
        generate(frame_folder, tmp_path / "out", backbone=str(tiny_folder), **QUICK, **MESHES_ONLY)
    assert any((tmp_path / "out" / "work").glob("masks-*"))


@pytest.mark.parametrize("file", [f"transformer/{WEIGHTS}", f"vae/{WEIGHTS}", "image_encoder_dinov2/model.safetensors"])
@pytest.mark.parametrize("fault", ["missing", "extra", "shape", "truncated"])
def test_loading_is_strict(tiny_folder, tmp_path, file, fault):
    folder = shutil.copytree(tiny_folder, tmp_path / "copy", copy_function=shutil.copyfile)
    tensors = load_file(tiny_folder / file)
    name = min(name for name in tensors if name.endswith("norm1.bias"))
    changes = {"missing": {name: None}, "extra": {"stray.norm1.bias": torch.ones(1)}, "shape": {name: torch.ones(3)}}
    save_file({key: x for key, x in (tensors | changes.get(fault, {})).items() if x is not None}, folder / file)
    if fault == "truncated":
        (folder / file).write_bytes((folder / file).read_bytes()[:-9])
    cause = "cannot be read" if fault == "truncated" else r"norm1\.bias"
    with pytest.raises(InputError, match=f"{file.partition('/')[0]}.*{cause}"):
        load_backbone(GenerateSettings(backbone=str(folder)))


@pytest.mark.parametrize("text", ["", "{", "[]", "{}"])
def test_a_bad_config_is_named(tiny_folder, tmp_path, text):
    folder = shutil.copytree(tiny_folder, tmp_path / "copy", copy_function=shutil.copyfile)
    (folder / "vae" / "config.json").write_text(text)
    with pytest.raises(InputError, match=r"vae.config\.json"):
        load_backbone(GenerateSettings(backbone=str(folder)))


def test_the_encoder_ignores_a_meshs_place_and_size(tiny):
    crop, mesh = tiny.crop(walk().pictures[0][..., :3], walk().masks[0], CAMERA), walk().meshes[0]
    meshes = mesh, mesh.transformed(2.0), mesh.transformed(np.diag([1, 0.3, 1]))
    near, far, flat = (tiny.encode(Shape(mesh, 1), crop, tiny.encode_images([crop])[0]) for mesh in meshes)
    assert near.shape == (1, 1, *tiny.latent_shape)
    torch.testing.assert_close(near, far, atol=1e-3, rtol=0)
    assert not torch.allclose(near, flat, atol=0.01)


def test_a_large_picture_is_shrunk_first():
    picture = np.zeros((1000, 4000, 4), np.uint8)
    picture[100:300, 1000:3000] = 255
    assert crop_and_pad(picture).shape == (1200, 1200, 4)


def test_options_override_the_preset():
    assert choose_preset(GenerateSettings(preset="paper")) == SamplingPreset(50, 512, 7, 2048)
    assert choose_preset(GenerateSettings(guidance=0, tokens=512)) == SamplingPreset(20, 256, 0, 512)


def test_the_time_estimate_counts_the_work_that_is_done(tiny):
    preset, config = SamplingPreset(steps=1, resolution=32, tokens=512), tiny.checkpoint.dit.config
    condition = DitCondition(torch.ones(1, 1, 257, config.cross_attention_dim))
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        list(sample(TripoSG(tiny.checkpoint, preset), [condition], SamplingConfig(1, guidance=7)))
    assert sampling_flops(config, preset, AttentionWindow(1)) == pytest.approx(counter.get_total_flops(), rel=0.03)


def test_the_warning_comes_before_any_download_and_only_for_triposg():
    settings = GenerateSettings(backbone="triposg", device="cpu")
    assert re.fullmatch(
        r"TripoSG is a download of 7\.9 GB.* about \d+ hours for 480 frames\.", cost_warning(settings, 480)
    )
    assert cost_warning(replace(settings, backbone="auto"), 480) is None
