"""What each tab's opening example is, and the weights that it depends on."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from typing import Any

from fourd_core.runtime.hub import shipped
from fourd_core.ui.actions.demos import OPENING_DEMO
from fourd_core.ui.actions.values import actions_value
from fourd_core.ui.finetuning.values import before_after_value, training_value
from fourd_core.ui.path.values import path_value
from fourd_core.ui.video.state import OPENING_TRIM, VideoTabState
from fourd_core.ui.video.values import comparison_value, subject_value

COMPACT_WEIGHTS = ("compact", "compact-temporal", "compact-joints")


@dataclass(frozen=True)
class ExampleRecipe:
    weights: tuple[str, ...]
    """The files in `weights/` that the result depends on, without their suffix."""
    run: Callable[[Any], None]
    """Given the tab's state, submits the jobs as its controls would."""
    widgets: Mapping[str, Callable[[Any], Any]]
    """The value function of each widget that shows the example."""
    files: tuple[str, ...]
    """What the widgets fetch from a value's `folder`. Files that a value names itself are kept too."""

    def digests(self) -> dict[str, str]:
        files = {name: shipped("weights") / f"{name}.safetensors" for name in self.weights}
        return {name: hashlib.sha256(file.read_bytes()).hexdigest()[:16] for name, file in files.items()}


def _subject_value(state: VideoTabState) -> dict[str, Any]:
    """With the video as it is, since there is no outline to check."""
    value, comparison = subject_value(state), comparison_value(state)
    assert value and comparison
    return value | {"verdict": None, "pictures": comparison["pictures"], "scene": value["scene"] | {"skeleton": None}}


RECIPES = {
    "video": ExampleRecipe(
        weights=(*COMPACT_WEIGHTS, "mean-body"),
        run=lambda state: state.make(*astuple(OPENING_TRIM), *astuple(state.model)[:3], False),
        widgets={"subject": _subject_value, "comparison": comparison_value},
        files=("flip-book.glb", "baseline.glb"),
    ),
    "path": ExampleRecipe(
        weights=(*COMPACT_WEIGHTS, "mean-body"),
        run=lambda state: state.open_example(None, None),
        widgets={"path": path_value},
        files=("view.json", "world.glb"),
    ),
    "finetuning": ExampleRecipe(
        weights=(*COMPACT_WEIGHTS, "pointnet"),
        run=lambda state: state.start(minutes=1),
        widgets={
            "training": training_value,
            "before_after": lambda state: (before_after_value(state) or {}) | {"adapter": None},
        },
        files=("Before.glb", "After.glb", "Truth.glb"),
    ),
    "actions": ExampleRecipe(
        weights=(*COMPACT_WEIGHTS, "mean-body", "dynamic4d-everyday", "dynamic4d-encoder"),
        run=lambda state: state.open_demo(OPENING_DEMO),
        widgets={"actions": actions_value},
        files=("scene.json", "skeleton.json"),
    ),
}
