import json
import shutil
from dataclasses import asdict, replace

import pytest
import torch
from safetensors.torch import load_file

from fourd_core import InputError, generate
from fourd_core.cli.main import main
from fourd_core.formats.characters import list_characters
from fourd_core.formats.weights import read_weights
from fourd_core.metrics.pointnet import read_pointnet, shipped_pointnet
from fourd_core.progress import silent
from fourd_core.runtime.hub import shipped
from fourd_core.training import loop
from fourd_core.training.compact import train_base
from fourd_core.training.recipes import BaseRecipe, PointNetRecipe, RunConfig, TemporalRecipe

TINY = BaseRecipe(steps=4, clips=2, batches=1, shards=1, width=48, blocks=2, windowed_every=2)


@pytest.fixture(scope="module")
def training_data(data, tmp_path_factory):
    """An index in which only the training characters exist, so that opening any other fails."""
    folder = tmp_path_factory.mktemp("data") / "animated"
    rows = ["file,split,kind,group"]
    rows += [f"{entry.path.resolve()},train,{entry.kind},{entry.group}" for entry in list_characters(data)[:2]]
    rows += [f"{index}.glb,test,animal,{index}" for index in range(50)]
    folder.mkdir()
    (folder / "index.csv").write_text("\n".join(rows))
    return folder.parent


@pytest.mark.slow
def test_both_recipes_make_weights_that_generate_uses(training_data, frame_folder, tmp_path):
    common = ["--data", str(training_data), "--folder", str(tmp_path / "run"), "--no-bfloat16"]
    common += ["--steps", "2", "--clips", "2", "--batches", "1", "--shards", "1"]
    main(["train", "compact", *common, "--width", "48", "--blocks", "2"])
    main(["train", "temporal", *common, "--frames", "3", "--rank", "2"])
    assert all((tmp_path / "run" / recipe / "loss.png").is_file() for recipe in ("base", "temporal"))
    adapter = read_weights(tmp_path / "run" / "compact-temporal.safetensors", "adapter")
    assert all(factor.any() for factor in adapter.tensors.values())
    generate(frame_folder, tmp_path / "out", backbone=str(tmp_path / "run"), max_frames=1, rig=False, trajectory=False)
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    base = adapter.metadata["base"]
    assert report["weights"] == {"backbone": base, "adapters": [adapter.digest], "joints": [base, adapter.digest]}


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(training_data, tmp_path, monkeypatch):
    def kill(stage, done, total):
        if done == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 2)
    whole, broken, steps = (
        RunConfig(tmp_path / "whole", training_data),
        RunConfig(tmp_path / "broken", training_data),
        [],
    )
    train_base(TINY, whole, silent)
    shutil.copytree(whole.folder / "shards", broken.folder / "shards")
    with pytest.raises(KeyboardInterrupt):
        train_base(TINY, broken, kill)
    train_base(TINY, broken, lambda stage, done, total: steps.append(done))
    assert steps == [2, 3, 4]
    ends = [load_file(run.folder / "base" / "checkpoint.safetensors") for run in (whole, broken)]
    torch.testing.assert_close(*ends, atol=0, rtol=0)
    with pytest.raises(InputError, match="another model"):
        train_base(replace(TINY, blocks=1), broken, silent)
    with pytest.raises(InputError, match="another --seed"):
        train_base(replace(TINY, seed=1), broken, silent)


@pytest.mark.slow
def test_the_encoders_recipe_makes_weights_that_load(training_data, tmp_path, monkeypatch):
    for name in ("BATCH", "MEAN_BATCHES"):
        monkeypatch.setattr(f"fourd_core.training.pointnet.{name}", 2)
    main(["train", "pointnet", "--data", str(training_data), "--folder", str(tmp_path), "--steps", "2", "--poses", "3"])
    encoder, name = read_pointnet(tmp_path / "pointnet.safetensors")
    assert encoder.mean.any()
    assert name != shipped_pointnet()[1]


@pytest.mark.slow
def test_a_run_can_go_on_from_trained_weights(training_data, tmp_path):
    start = shipped("weights") / "compact.safetensors"
    recipe = replace(TINY, steps=1, start=start, windowed_every=0)
    written = train_base(recipe, RunConfig(tmp_path, training_data, bfloat16=False), silent)
    before, after = (read_weights(path, "compact backbone") for path in (start, written))
    assert after.metadata["recipe"]["start"] == before.digest != after.digest
    torch.testing.assert_close(after.tensors, before.tensors, atol=0.005, rtol=0)
    heads = (read_weights(path.with_name("compact-joints.safetensors"), "joint head") for path in (start, written))
    torch.testing.assert_close(*(head.tensors for head in heads), atol=0.005, rtol=0)


@pytest.mark.slow
def test_the_loss_falls(training_data, tmp_path):
    train_base(
        replace(TINY, steps=40, learning_rate=0.02, windowed_every=0),
        RunConfig(tmp_path, training_data, bfloat16=False),
        silent,
    )
    losses = load_file(tmp_path / "base" / "checkpoint.safetensors")["losses"]
    assert losses[-5:].mean() < 0.6 * losses[:5].mean()


@pytest.mark.parametrize(
    ("name", "kind", "recipe"),
    [
        ("compact", "compact backbone", BaseRecipe(start="a7acf4fb90f4e51d")),
        ("compact-temporal", "adapter", TemporalRecipe()),
        ("pointnet", "point encoder", PointNetRecipe()),
    ],
)
def test_the_defaults_made_the_shipped_weights(name, kind, recipe):
    assert read_weights(shipped("weights") / f"{name}.safetensors", kind).metadata["recipe"] == asdict(recipe)
