"""The finished result that each tab opens on. `python -m fourd_core.ui.make_examples` makes them again."""

import json
from typing import Any

from fourd_core.runtime.hub import shipped
from fourd_core.ui.widgets import PLOTLY, file_url

EXAMPLES_FOLDER = shipped("demos") / "examples"
MANIFEST = "example.json"
"""In each tab's folder: the digests of the weights, and the widgets' values."""
FOLDER_PLACEHOLDER, PLOTLY_PLACEHOLDER = "{folder}", "{plotly}"


def example_values(tab: str) -> dict[str, Any]:
    """By widget; none for a tab that has no example."""
    if not (manifest := EXAMPLES_FOLDER / tab / MANIFEST).exists():
        return {}
    text = manifest.read_text(encoding="utf-8").replace(FOLDER_PLACEHOLDER, file_url(manifest.parent))
    values = json.loads(text.replace(PLOTLY_PLACEHOLDER, file_url(PLOTLY)))["values"]
    return {name: value | {"example": True} for name, value in values.items()}
