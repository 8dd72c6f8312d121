"""Fitting an encoder and a new head to labels: a recogniser, or a segmenter that labels every step."""

from collections import deque
from copy import deepcopy
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path

import torch
from jaxtyping import Int
from torch import Tensor, nn

from fourd_core.actions.model.losses import Scalar
from fourd_core.actions.model.recogniser import ActionClassifier, Logits, Recogniser
from fourd_core.actions.model.storage import read_encoder, resolve_weights
from fourd_core.actions.model.tubes import build_tubes
from fourd_core.actions.training.batches import ActionBatch, ActionBatchSampler
from fourd_core.actions.training.evaluation import calibrate
from fourd_core.actions.training.heads import class_means, fit_readout, imprint_class_weights
from fourd_core.actions.training.recipes import RecogniserRecipe, SegmenterRecipe
from fourd_core.actions.training.splits import DataSplit
from fourd_core.actions.training.trainer import ActionTrainer, encoder_digest, fingerprints, new_model_config
from fourd_core.errors import InputError
from fourd_core.formats.migrations import recogniser_run
from fourd_core.progress import with_progress

LABEL_SMOOTHING = 0.1
EARLY_WEIGHT = 0.3
"""The loss weight of the steps in a clip's second half, which trains early recognition of an unfinished action."""
MIRRORED_SHARE = 1 / 8
IMPRINT_BATCHES = 8
"""The batches whose embeddings initialise the class weights."""
READOUT_EPOCHS, MAX_READOUT_CLIPS = 8, 8192


def train_recogniser(split: DataSplit, recipe: RecogniserRecipe, trainer: ActionTrainer) -> Recogniser:
    per_frame = isinstance(recipe, SegmenterRecipe)
    if not per_frame and any(isinstance(example.label, tuple) for example in split.train):
        raise InputError(f"{split.source.name} has a label for each frame: use `fourd train segmenter`.")
    recipe, begun = _as_begun(recipe, split, trainer) if recipe.steps else (recipe, None)
    network, terms = _new_network(recipe, len(split.classes), per_frame)
    model_config, device = network.encoder.model_config, trainer.accelerator.device
    seconds, fps = trainer.cache.preload(split.train, model_config.pool, trainer.progress)
    batches = ActionBatchSampler(trainer.cache, split.train, model_config, recipe.clips, recipe.seed, device)
    if isinstance(recipe, SegmenterRecipe):
        seconds = recipe.seconds
    elif recipe.window:
        seconds = recipe.window / fps

    either_hand = (recipe.either_hand or split.source.either_hand) and not (per_frame or recipe.window)
    mirrored = ceil(MIRRORED_SHARE * recipe.clips) if either_hand else 0

    def sample_batch(step: int) -> ActionBatch:
        if per_frame:
            return batches.sequences(step, seconds * fps)
        if recipe.window:
            return batches.windows(step, recipe.window)
        return batches.whole_actions(step, negative=True, mirrored=mirrored)

    def loss(prepared: nn.Module, step: int) -> Scalar:
        batch = sample_batch(step)
        tubes = build_tubes(batch.clips, model_config)
        with trainer.precision():
            logits = prepared(tubes)
        return _loss(logits, batch.labels % logits.shape[-1], per_frame, mirrored)

    network.to(device)
    if steps := recipe.steps or 0:
        if recipe.start != "scratch":
            first_batches = [sample_batch(step) for step in range(min(IMPRINT_BATCHES, steps))]
            imprint_class_weights(network, first_batches, centre=recipe.rejection_cosine is not None)
        start = deepcopy(network.encoder)
        deque(trainer.fit(network, loss, recipe, fingerprints(split.train), folder=begun), maxlen=0)
        _interpolate_weights(network.encoder, start, recipe.start_share or 0)
    if recipe.readout:
        count = ceil(min(READOUT_EPOCHS * len(split.train), MAX_READOUT_CLIPS) / recipe.clips)
        numbers = with_progress(range(steps, steps + count), "Fitting the readout", count, trainer.progress)
        network.readout = fit_readout(network, map(sample_batch, numbers), mirrored)
    provenance = {
        "recipe": asdict(replace(recipe, start=Path(recipe.start).name)),
        "data": [split.source.name],
        "terms": sorted({*terms, *split.source.terms}),
    }
    recogniser = Recogniser(network.eval(), split.classes, seconds, recipe.temperature or 1.0, provenance, either_hand)
    if not recipe.needs_steps and (recipe.rejection_cosine is not None or not steps):
        network.means = class_means(recogniser, split.train, trainer)
        if not steps:
            network.classes.data = network.means.clone()
        if recipe.rejection_cosine is not None:
            recogniser = replace(recogniser, rejection_cosine=recipe.rejection_cosine)
    return calibrate(recogniser, split.held_out, trainer)


def _as_begun(
    recipe: RecogniserRecipe, split: DataSplit, trainer: ActionTrainer
) -> tuple[RecogniserRecipe, Path | None]:
    """An unfinished run of a release resumes in its folder, with the defaults that it began with."""

    def digest(start: str) -> str:
        return encoder_digest(read_encoder(resolve_weights(start))[0])

    unset = type(recipe)(start=recipe.start, window=recipe.window)
    given, defaults, reading = asdict(recipe), asdict(unset), asdict(trainer.cache.settings)
    options, folder = recogniser_run(trainer.folder, given, defaults, reading, fingerprints(split.train), digest)
    return replace(recipe, **options), folder


def _new_network(recipe: RecogniserRecipe, classes: int, per_frame: bool) -> tuple[ActionClassifier, list[str]]:
    """The classifier, and the licence terms of the data that its encoder was trained on."""
    encoder, provenance = (None, {}) if recipe.start == "scratch" else read_encoder(resolve_weights(recipe.start))
    torch.manual_seed(recipe.seed)
    start = encoder.model_config if encoder else new_model_config(recipe)
    model_config = replace(start, frames=recipe.frames or start.frames, anchors=recipe.anchors or start.anchors)
    network = ActionClassifier(model_config, classes, per_frame)
    if encoder:
        network.encoder.load_state_dict(encoder.state_dict())
    return network.train(), provenance.get("terms", [])


@torch.no_grad()
def _interpolate_weights(trained: nn.Module, start: nn.Module, share: float) -> None:
    """WiSE-FT (Wortsman et al., 2022). Fine-tuning on a few people forgets the variety that pre-training saw."""
    for parameter, initial in zip(trained.parameters(), start.parameters(), strict=True):
        parameter.lerp_(initial, share)


def _loss(logits: Logits, labels: Int[Tensor, "clip step"], per_frame: bool, mirrored: int) -> Scalar:
    """Cross-entropy with label smoothing. For the first `mirrored` clips, the rejection outcome is also correct."""
    log_probabilities = logits.log_softmax(dim=-1)
    correct = log_probabilities.take_along_dim(labels[..., None], dim=-1)[..., 0]
    correct = torch.cat([correct[:mirrored].logaddexp(log_probabilities[:mirrored, :, -1]), correct[mirrored:]])
    by_step = -correct.lerp(log_probabilities.mean(dim=-1), LABEL_SMOOTHING).mean(dim=0)
    return by_step.mean() if per_frame else by_step[-1] + EARLY_WEIGHT * by_step[len(by_step) // 2 :].mean()
