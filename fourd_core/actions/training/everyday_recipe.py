"""The settings that made `everyday`."""

from dataclasses import dataclass

from fourd_core.actions.training.recipes import ActionRecipe


@dataclass(frozen=True, kw_only=True)
class EverydayRecipe(ActionRecipe):
    start: str = "synthetic"
    """The encoder to start from: a shipped one's name, or a file."""
    steps: int = 2100
    learning_rate: float = 2e-3
    clips: int = 32
    """The batch size."""
