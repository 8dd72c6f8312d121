"""The hyperparameters of `fourd finetune`: the paper's, and how a backbone's defaults and the flags change them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from fourd_core.backbones.spec import FinetuneDefaults
from fourd_core.settings import MAX_TRAINING_STEPS, FinetuneSettings
from fourd_core.training.recipes import Recipe


@dataclass(frozen=True, kw_only=True)
class FinetuneRecipe(Recipe):
    """The defaults are the paper's one-shot recipe, where it gives a value."""

    steps: int = 2000
    learning_rate: float = 1e-4
    beta2: float = 0.999
    warm_up: int = 1
    falling_share: float = 0.0
    rank: int = 32
    """Of the LoRA; 0 trains every weight."""
    clips: int = 1
    frames: int = 48
    hop: int = 24
    """Frames between the starts of a video's training clips."""
    batches: int = 1
    shards: int = 64
    visits_per_shard: float = 1.0
    checkpointing: bool = True
    """Gradient checkpointing."""
    pose_jitter: float = 0.0
    """How far rendered poses stray from the animation's, from 0 to 1."""
    render_truth: bool = False
    """Also render a video's true meshes from other viewpoints."""
    body_plan_share: float = 0.0
    """Of the rendered clips of a subject on a named rig, that play its body plan's motion and not its own."""
    joint_weight: float = 0.0
    """Of the joint loss against the flow loss, where a subject is on a named rig."""
    held_out: float = 0.0
    """The share, at the end of each animation or video with a truth, that is scored and not learnt from."""

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> "FinetuneRecipe":
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})


PAPER = FinetuneRecipe()
PAPER_FULL = replace(PAPER, steps=18_000, rank=0, shards=4096)


def finetune_recipe(settings: FinetuneSettings, defaults: FinetuneDefaults, has_truth: bool) -> FinetuneRecipe:
    """The paper's recipe or the backbone's own, with any of its values that the settings override."""
    if settings.preset == "paper":
        recipe = PAPER_FULL if settings.full else PAPER
    elif settings.full:
        recipe = replace(PAPER, **{**defaults.lora, **defaults.full, "rank": 0})
    else:
        recipe = replace(PAPER, **{**defaults.lora, **({} if has_truth else defaults.pseudo_labels)})
    frames = settings.chunk or recipe.frames
    return replace(
        recipe,
        steps=settings.steps or (MAX_TRAINING_STEPS if settings.minutes else recipe.steps),
        learning_rate=settings.learning_rate or recipe.learning_rate,
        rank=settings.rank or recipe.rank,
        frames=frames,
        clips=max(round(recipe.clips * recipe.frames / frames), 1) if recipe.clips > 1 else 1,
        step_batches=settings.batch,
        seed=settings.seed,
        held_out=settings.held_out,
    )
