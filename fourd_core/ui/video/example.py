"""The first tab opens on a character that walks in step with its video, and on the comparison of its meshes."""

from dataclasses import astuple
from typing import Any

from fourd_core.ui.examples import COMPACT_WEIGHTS, ExampleRecipe
from fourd_core.ui.users import UserState
from fourd_core.ui.video.state import OPENING_TRIM, VideoTabState
from fourd_core.ui.video.values import comparison_value, subject_value


def _run(user: UserState) -> None:
    model = user.video.model
    user.video.make(*astuple(OPENING_TRIM), model.backbone, model.window, model.baseline_kind, False)


def _subject_value(state: VideoTabState) -> dict[str, Any]:
    """With the video as it is, since there is no outline to check."""
    value, comparison = subject_value(state), comparison_value(state)
    assert value and comparison
    return value | {"pictures": comparison["pictures"], "scene": value["scene"] | {"skeleton": None}}


RECIPE = ExampleRecipe(
    weights=(*COMPACT_WEIGHTS, "mean-body"),
    run=_run,
    widgets={"subject": _subject_value, "comparison": comparison_value},
    files=("flip-book.glb", "baseline.glb"),
)
