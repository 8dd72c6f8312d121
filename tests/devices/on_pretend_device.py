"""The device-dependent code on the pretend GPU, against the CPU. `test_devices.py` runs this in its own process."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from fourd_core import FinetuneSettings, GenerateSettings, evaluate, generate, recognize
from fourd_core.actions.training.finetuning import train_recogniser
from fourd_core.actions.training.pretraining import pretrain
from fourd_core.actions.training.recipes import EncoderRecipe, RecogniserRecipe
from fourd_core.actions.training.splits import open_source, split_dataset
from fourd_core.actions.training.trainer import make_trainer
from fourd_core.backbones.registry import BACKBONES, load_backbone
from fourd_core.finetuning.datasets import RenderedDataset
from fourd_core.finetuning.recipes import finetune_recipe
from fourd_core.finetuning.trainer import AdapterTrainer
from fourd_core.geometry.farthest_points import farthest_points
from fourd_core.geometry.grouping import nearest_points, voronoi_means
from fourd_core.masks.sam import Sam
from fourd_core.progress import silent
from fourd_core.render import silhouette
from fourd_core.runtime.hub import SAM2, fetch, shipped
from fourd_core.settings import RecordingSettings
from fourd_core.swit.sampling import SamplingConfig, sample
from fourd_core.swit.window import AttentionWindow
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.motion.augmentation import AnimationSampler
from fourd_core.training.accelerator import make_accelerator
from tests.clips import CAMERA, walk
from tests.devices.pretend import DEVICE
from tests.nvdiffrast_stand_in import rasterize
from tests.recordings import class_folders

GPU = str(DEVICE)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda here, there: here + there,
        lambda here, there: torch.cat([there, here]),
        lambda here, there: here[there.long()],
        lambda here, there: there.numpy(),
        lambda here, there: torch.randn(3, device=DEVICE, generator=torch.Generator()),
    ],
)
def test_the_device_refuses_what_cuda_does(mistake):
    here, there = torch.arange(3.0), torch.arange(3.0, device=DEVICE)
    assert (there[here.long()] * here[2]).tolist() == [0, 2, 4]
    with pytest.raises((RuntimeError, TypeError), match=r"device|subclass"):
        mistake(here, there)


def test_points_are_sampled_and_grouped_as_on_the_cpu(rng):
    def grouped(points):
        picks, centres = farthest_points(points, 8), points[:, :8]
        return [each.cpu() for each in (picks, nearest_points(points, centres, 4), voronoi_means(points, centres))]

    points = torch.tensor(rng.normal(size=(2, 100, 3))).float()
    torch.testing.assert_close(grouped(points.to(DEVICE)), grouped(points))


def test_nvdiffrasts_path_passes_its_check():
    silhouette._check_against_contours(partial(silhouette._by_rasterising, partial(rasterize, None)), DEVICE)


def test_the_verdict_is_the_cpus():
    ours, theirs = (recognize(shipped("demos") / "actions" / "side-kick.npz", device=each) for each in (GPU, "cpu"))
    assert (ours.label, ours.confidence) == (theirs.label, pytest.approx(theirs.confidence, abs=0.02))


def test_the_shapes_joints_and_path_are_the_cpus(frame_folder, tmp_path):
    def tables(device):
        generate(frame_folder, tmp_path / device, device=device, dtype="float32", max_frames=2, rig=False)
        files = (tmp_path / device / name for name in ("joints.csv", "trajectory.csv"))
        return [np.loadtxt(file, delimiter=",", skiprows=1, usecols=(3, 4)) for file in files]

    for ours, theirs in zip(tables("pretend"), tables("cpu"), strict=True):
        assert ours == pytest.approx(theirs, abs=0.02)
    assert evaluate(tmp_path / "pretend", tmp_path / "cpu", points=2000).cd < 0.03


def test_sam_proposes_and_tracks_the_cpus_masks(monkeypatch):
    monkeypatch.setattr("fourd_core.masks.sam.SIZE", 128)
    monkeypatch.setattr("fourd_core.masks.tracking_crop.TOKENS", 64)
    first, second = (picture[..., :3].copy() for picture in walk().pictures[:2])

    def masks(device):
        sam = Sam(fetch(SAM2), torch.device(device), torch.float32)
        proposals = sam.propose(sam.encode(first), np.argwhere(walk().masks[0]).mean(axis=0)[None, ::-1])
        return [each.mask(first.shape[:2]) for each in proposals] + [*sam.propagate(first, walk().masks[0], [second])]

    assert np.not_equal(masks(GPU), masks("cpu")).mean() < 0.001


def test_triposg_samples_the_cpus_latents_and_meshes_them(tiny_folder):
    def sampled(device):
        options = {"tokens": 24, "resolution": 16, "device": device, "dtype": "float32"}
        backbone = load_backbone(GenerateSettings(backbone=str(tiny_folder), **options))
        crops = [backbone.crop(walk().pictures[i][..., :3].copy(), walk().masks[i], CAMERA) for i in range(2)]
        conditions = backbone.encode_images(crops)
        *_, latents = sample(backbone, conditions, SamplingConfig(2, window=AttentionWindow(3), guidance=7))
        assert len(backbone.decode(latents, crops[1], conditions[1], None).mesh.faces) > 0
        return latents.cpu()

    torch.testing.assert_close(sampled(GPU), sampled("cpu"), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["compact", "triposg"])
def test_an_adapter_trains_with_the_cpus_losses(name, tiny_folder, tmp_path):
    horse, backbone = creature("horse", cells=24), str(tiny_folder) if name == "triposg" else name
    recipe = finetune_recipe(FinetuneSettings(), BACKBONES[name].finetune, has_truth=True)
    recipe = replace(recipe, steps=2, rank=2, frames=2, clips=1, shards=1)

    def losses(device):
        tokens = {"tokens": 24} if name == "triposg" else {}
        loaded = load_backbone(GenerateSettings(backbone=backbone, device=device, dtype="float32", **tokens))
        trainer = AdapterTrainer(loaded, (), AttentionWindow(3), recipe, bfloat16=False)
        dataset = RenderedDataset(loaded, Path("horse"), lambda: AnimationSampler(horse, horse.animations), recipe)
        *_, history = trainer.train([dataset], np.inf, tmp_path / device, make_accelerator())
        return history.losses

    assert losses("pretend") == pytest.approx(losses("cpu"), rel=0.02)


def test_action_models_train(tmp_path, monkeypatch):
    source = open_source(str(class_folders(tmp_path / "own", ["bend", "side kick"], 2)))
    trainer = make_trainer(tmp_path, RecordingSettings(), silent)
    monkeypatch.setattr(type(trainer.accelerator), "device", DEVICE)
    pretrain([source], EncoderRecipe(steps=1, clips=2), trainer, tmp_path / "encoder")
    recipe = RecogniserRecipe(steps=1, clips=2, start=str(tmp_path / "encoder"))
    recogniser = train_recogniser(split_dataset(source, recipe), recipe, trainer)
    assert all(each.device == DEVICE and each.isfinite().all() for each in recogniser.network.parameters())
