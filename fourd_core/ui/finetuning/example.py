"""The fine-tuning tab opens on the crab, after its shortest training."""

from fourd_core.ui.examples import COMPACT_WEIGHTS, ExampleRecipe
from fourd_core.ui.finetuning.values import before_after_value, training_value
from fourd_core.ui.users import UserState


def _run(user: UserState) -> None:
    user.finetuning.start(minutes=1)


RECIPE = ExampleRecipe(
    weights=(*COMPACT_WEIGHTS, "pointnet"),
    run=_run,
    widgets={
        "training": training_value,
        "before_after": lambda state: (before_after_value(state) or {}) | {"adapter": None},
    },
    files=("Before.glb", "After.glb", "Truth.glb"),
)
