"""What pre-training learns, on MSR-Action3D's training subjects: `python -m benchmarks.action_pretraining TABLE`."""

import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import tyro
from torch.nn.utils import get_total_norm
from tyro.conf import OmitArgPrefixes, Positional

from benchmarks.action_objectives import pretrain_on_both
from benchmarks.action_probes import COLUMNS, Probe
from benchmarks.action_study import Study, mean_and_std, source
from benchmarks.table import print_table
from fourd_core.actions.model.autoencoder import MaskedAutoencoder, mask_batch
from fourd_core.actions.model.config import PRESETS
from fourd_core.actions.model.encoder import Encoder, build_encoder
from fourd_core.actions.model.storage import read_autoencoder, read_encoder, resolve_weights
from fourd_core.actions.model.tubes import build_tubes
from fourd_core.actions.training.augmentation import spatial_warp
from fourd_core.actions.training.batches import ActionBatchSampler
from fourd_core.actions.training.pretraining import OnStep, pretrain_supervised
from fourd_core.actions.training.recipes import EncoderRecipe, SupervisedRecipe
from fourd_core.actions.training.splits import training_examples

SHORT_STEPS = 500
"""Of the supervised runs that `probes` and `together` compare."""
CURVE_STEPS = (0, 500, 1000, 2000, 3000, 4000, 6000)
REPAIR_STEPS, LOSS_WEIGHTS = 300, (5.0, 1.0, 100.0)


def probes(study: Study) -> None:
    def supervised(name: str, **options: Any) -> Path:
        if not (path := study.folder / f"supervised-{name}.safetensors").exists():
            pretrain_supervised(study.synthetic, SupervisedRecipe(steps=SHORT_STEPS, **options), study.trainer, path)
        return path

    files: dict[str, str | Path] = {
        "Masked autoencoder, `small`, real videos (`encoder`)": "encoder",
        "Masked autoencoder, with synthetic clips": study.masked_at_scale(),
        "Body parts and true motion": supervised("tubes", targets=("parts", "motion")),
        "With joints and actions": supervised("all"),
        "The same, `small`": supervised("small", preset="small"),
        "The same, `medium`, 12 times as long (`synthetic`)": "synthetic",
    }
    torch.manual_seed(0)
    encoders = {"Untrained": build_encoder(PRESETS["medium"])}
    encoders |= {name: read_encoder(resolve_weights(file))[0] for name, file in files.items()}
    probe = Probe.of(study, "msr", PRESETS["medium"])
    print_table(["Encoder", *COLUMNS], [[name, *probe.scores(encoder)] for name, encoder in encoders.items()], 1)


def together(study: Study) -> None:
    """Short supervised runs with the motion library, without and with the paper's objectives."""
    runs: dict[str, Callable[..., None]] = {"Supervised": pretrain_supervised, "+ the paper's": pretrain_on_both}
    probe, rows = Probe.of(study, "msr", PRESETS["medium"]), []
    for number, (name, train) in enumerate(runs.items()):
        scores = []
        for seed in study.seeds:
            if not (path := study.folder / f"together-{number}-{seed}.safetensors").exists():
                train(study.with_library, SupervisedRecipe(steps=SHORT_STEPS, seed=seed), study.trainer, path)
            scores.append(probe.scores(read_encoder(path)[0])[:2])
        rows.append([name, *map(mean_and_std, np.transpose(scores))])
    print_table(["Objectives", *COLUMNS[:2]], rows)


def curve(study: Study) -> None:
    """The shipped encoder's run, probed as it trains."""
    output = study.folder / "curve.safetensors"
    _print_curve(study, partial(pretrain_supervised, study.synthetic, SupervisedRecipe(), study.trainer, output))


def masked_curve(study: Study) -> None:
    """The same for the paper's objectives. Delete masked-at-scale.safetensors and its checkpoint to see it again."""
    _print_curve(study, study.masked_at_scale)


def _print_curve(study: Study, train: Callable[[OnStep], object]) -> None:
    probe, rows = Probe.of(study, "msr", PRESETS["medium"]), []

    def record(step: int, encoder: Encoder) -> None:
        if step in CURVE_STEPS:
            rows.append([step, *probe.scores(deepcopy(encoder).cpu())])
            print(np.round(rows[-1], 1), file=sys.stderr)

    train(record)
    print_table(["Step", *COLUMNS], rows, 1)


@torch.no_grad()
def leak(study: Study) -> None:
    """The decoder is told the masked anchors. What can it do with those, and another clip's visible tubes?"""
    model = read_autoencoder(resolve_weights("encoder"))
    model_config, clips = model.encoder.model_config, _sampler(study, model, 96).whole_actions(0).clips
    own = mask_batch(clips, model_config, "adaptive", 0.75, 0)
    other = mask_batch(clips.roll(1, dims=0), model_config, "adaptive", 0.75, 0)
    batches = {
        "The clip's own": own,
        "Another clip's visible tubes": replace(own, visible=other.visible),
        "Another clip's tubes and anchors": replace(other, masked=replace(own.masked, anchors=other.masked.anchors)),
    }
    losses = {name: model(batch) for name, batch in batches.items()}
    rows = [[name, float(each["geometry"]), float(each["motion"])] for name, each in losses.items()]
    print_table(["The decoder sees", "Geometry loss", "Motion loss"], rows, 3)


def inputs(study: Study) -> None:
    """What the recognisers' input, readout and start each add, with the encoder frozen."""
    fine, rows = replace(PRESETS["medium"], frames=32, anchors=16), []
    for start, model_config in (("synthetic", PRESETS["medium"]), ("synthetic", fine), ("utd", fine)):
        encoder, probe = build_encoder(model_config), Probe.of(study, "msr", model_config)
        encoder.load_state_dict(read_encoder(resolve_weights(start))[0].state_dict())
        scores = [score for readout in (False, True) for score in probe.scores(encoder, readout)[:2]]
        rows.append([f"`{start}`", model_config.frames, model_config.anchors, *scores])
    columns = (f"{features}: {column.lower()}" for features in ("Pooled", "Readout") for column in COLUMNS[:2])
    print_table(["Encoder", "Frames", "Anchors", *columns], rows, 1)


def repairs(study: Study) -> None:
    """Short runs of the paper's pre-training, with each loss's gradient in the encoder at their end."""
    variants: dict[str, dict[str, Any]] = {"As in the paper": {}}
    variants["+ anchor noise of 0.1"] = {"anchor_noise": 0.1}
    variants["+ distinct views"] = variants["+ anchor noise of 0.1"] | {"distinct_views": True}
    variants[f"+ losses weighted {LOSS_WEIGHTS}"] = variants["+ distinct views"] | {"loss_weights": LOSS_WEIGHTS}
    probe, rows = Probe.of(study, "msr", PRESETS["small"]), []
    torch.manual_seed(0)
    rows.append(["Untrained", *probe.scores(build_encoder(PRESETS["small"]))[:2], "", "", ""])
    for name, options in variants.items():
        model = read_autoencoder(Path(study.encoder(steps=REPAIR_STEPS, **options)))
        rows.append([name, *probe.scores(model.encoder)[:2], *gradient_shares(study, model, EncoderRecipe(**options))])
    print_table(["Pre-training", *COLUMNS[:2], "Geometry's gradient", "Alignment's", "Motion's"], rows, 1)


def gradient_shares(study: Study, model: MaskedAutoencoder, recipe: EncoderRecipe) -> list[float]:
    """The norm of each weighted loss's gradient in the encoder, as a percentage of their sum."""
    model_config, sampler = model.encoder.model_config, _sampler(study, model, recipe.clips)
    clips = sampler.whole_actions(0).clips
    other = sampler.whole_actions(0, view=1).clips if recipe.distinct_views else spatial_warp(clips, sampler.rng(0, 1))
    batch = mask_batch(clips, model_config, recipe.masking, recipe.mask_share, 0, recipe.anchor_noise)
    losses, parameters = model(replace(batch, unmasked=build_tubes(other, model_config))), [*model.encoder.parameters()]
    norms = [
        float(get_total_norm(torch.autograd.grad(weight * loss, parameters, retain_graph=True)))
        for weight, loss in zip(recipe.loss_weights, losses.values(), strict=True)
    ]
    return [100 * norm / sum(norms) for norm in norms]


def _sampler(study: Study, model: MaskedAutoencoder, clips: int) -> ActionBatchSampler:
    examples = training_examples(source("msr"), ())
    return ActionBatchSampler(study.trainer.cache, examples, model.encoder.model_config, clips, 0, torch.device("cpu"))


Table = Literal["probes", "together", "curve", "masked_curve", "leak", "inputs", "repairs"]
TABLES = probes, together, curve, masked_curve, leak, inputs, repairs


def main(table: Positional[Table], study: OmitArgPrefixes[Study] = Study()) -> None:
    next(each for each in TABLES if each.__name__ == table)(study)


if __name__ == "__main__":
    tyro.cli(main)
