"""The finished result that each tab opens on. `python -m fourd_core.ui.make_examples` makes them again."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fourd_core.runtime.hub import shipped
from fourd_core.ui.users import UserState
from fourd_core.ui.widgets import PLOTLY, file_url

EXAMPLES_FOLDER = shipped("demos") / "examples"
MANIFEST = "example.json"
"""In each tab's folder: the digests of the weights, and the widgets' values."""
FOLDER_PLACEHOLDER, PLOTLY_PLACEHOLDER = "{folder}", "{plotly}"
COMPACT_WEIGHTS = ("compact", "compact-temporal", "compact-joints")


@dataclass(frozen=True)
class ExampleRecipe:
    """It is `RECIPE` in the tab's `example.py`."""

    weights: tuple[str, ...]
    """The files in `weights/` that the result depends on, without their suffix."""
    run: Callable[[UserState], None]
    """Submits the jobs, as the tab's controls would."""
    widgets: Mapping[str, Callable[[Any], Any]]
    """The value function of each widget that shows the example."""
    files: tuple[str, ...]
    """What the widgets fetch from a value's `folder`. Files that a value names itself are kept too."""

    def digests(self) -> dict[str, str]:
        files = {name: shipped("weights") / f"{name}.safetensors" for name in self.weights}
        return {name: hashlib.sha256(file.read_bytes()).hexdigest()[:16] for name, file in files.items()}


def example_values(tab: str) -> dict[str, Any]:
    """By widget; none for a tab that has no example."""
    if not (manifest := EXAMPLES_FOLDER / tab / MANIFEST).exists():
        return {}
    text = manifest.read_text(encoding="utf-8").replace(FOLDER_PLACEHOLDER, file_url(manifest.parent))
    values = json.loads(text.replace(PLOTLY_PLACEHOLDER, file_url(PLOTLY)))["values"]
    return {name: value | {"example": True} for name, value in values.items()}
