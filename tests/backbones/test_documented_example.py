from itertools import pairwise

import pytest
import torch
import trimesh

from fourd_core import generate
from fourd_core.backbones.registry import BACKBONES
from fourd_core.formats.meshes import read_mesh
from fourd_core.swit.backbone import Shape
from fourd_core.swit.sampling import SamplingConfig, initial_noise, sample
from fourd_core.swit.window import AttentionWindow
from tests.clips import CAMERA, MESHES_ONLY, walk
from tests.pages import run_page


@pytest.fixture(scope="module")
def example():
    return run_page("backbones.md")


@pytest.fixture
def balls(example):
    torch.manual_seed(0)
    return example["Balls"]()


@torch.no_grad()
def test_a_parallel_stream_network_streams_as_it_runs_all_at_once(balls):
    crops = [balls.crop(picture[..., :3], picture[..., 3] > 127, CAMERA) for picture in walk().pictures]
    conditions = balls.encode_images(crops)
    whole = balls.condition_type(torch.cat([condition.patches for condition in conditions], dim=1))
    latents = torch.cat(
        [initial_noise(balls, condition, 0, frame) for frame, condition in enumerate(conditions)], dim=1
    )
    for sigma, following in pairwise(balls.sigmas(3)):
        latents = latents + (sigma - following) * balls.network(
            latents, torch.tensor([sigma]), whole, AttentionWindow()
        )
    streamed = torch.cat(list(sample(balls, conditions, SamplingConfig(3, window=AttentionWindow()))), dim=1)
    torch.testing.assert_close(streamed, latents, atol=1e-5, rtol=0)
    assert balls.encode(Shape(walk().meshes[0], 1), crops[0], conditions[0]).shape == latents[:, :1].shape


@pytest.mark.slow
def test_it_runs_through_generate(example, frame_folder, tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setitem(BACKBONES, "balls", example["BALLS_SPEC"])
    result = generate(
        frame_folder, tmp_path, backbone="balls", max_frames=2, baseline=True, skeleton="generic", **MESHES_ONLY
    )
    assert result.baseline == "Twelve balls, frame by frame"
    mesh = read_mesh(tmp_path / "meshes" / "00001.ply")
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_volume
