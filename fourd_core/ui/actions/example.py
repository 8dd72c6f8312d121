"""The actions tab opens on a side kick."""

from fourd_core.ui.actions.state import OPENING_DEMO
from fourd_core.ui.actions.values import actions_value
from fourd_core.ui.examples import ExampleRecipe

RECIPE = ExampleRecipe(
    weights=("dynamic4d-msr", "dynamic4d-encoder"),
    run=lambda user: user.actions.open_demo(OPENING_DEMO),
    widgets={"actions": actions_value},
    files=("scene.json",),
)
