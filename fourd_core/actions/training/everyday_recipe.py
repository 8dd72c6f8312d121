"""The settings that made `everyday`, with the `start` that the model card names."""

from dataclasses import dataclass

from tyro.conf import Suppress

from fourd_core.actions.model.config import ModelPreset
from fourd_core.actions.training.recipes import ActionRecipe


@dataclass(frozen=True, kw_only=True)
class EverydayRecipe(ActionRecipe):
    start: str = "synthetic"
    """The encoder to start from: a shipped one's name, or a file."""
    steps: int = 1600
    learning_rate: float = 2e-3
    clips: int = 32
    """The batch size."""
    preset: Suppress[ModelPreset] = ActionRecipe.preset
    causal: Suppress[bool] = True
    motion_bias: Suppress[bool] = True
    held_out: Suppress[tuple[int, ...]] = ()
    """These four do not apply: the encoder is never a new one, and no clip is seen twice."""
