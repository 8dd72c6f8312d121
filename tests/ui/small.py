"""The app's real pipelines, at sizes that a test can wait for."""

from functools import partial

from fourd_core.backbones.triposg.presets import PRESETS, SamplingPreset
from fourd_core.geometry.camera import Camera
from fourd_core.pipelines.rig import add_rig
from fourd_core.synthetic.bodies.creatures import creature
from tests.clips import SMALL_RIG


def shrink(patch):
    for module in ("api", "path.state", "video.asset_maker"):
        patch.setattr(f"fourd_core.ui.{module}.add_rig", partial(add_rig, **SMALL_RIG))
    patch.setattr("fourd_core.render.turntable.CAMERA", Camera.from_fov(32, 32, 25))
    patch.setattr("fourd_core.render.turntable.FPS", 1)
    patch.setattr("fourd_core.pipelines.results.PREVIEW_CAMERA", Camera.from_fov(32, 32, 25))
    patch.setattr("fourd_core.pipelines.results.PANEL_SIZE", 32)
    patch.setattr("fourd_core.finetuning.holdout.EXAMPLE_CELLS", 32)
    patch.setattr("fourd_core.finetuning.holdout.VALIDATION_FRAMES", 3)
    patch.setattr("fourd_core.ui.actions.few_shot.SYNTHETIC_PEOPLE", 1)
    patch.setattr("fourd_core.ui.video.assets.creature", partial(creature, cells=40))
    patch.setitem(PRESETS, "fast", SamplingPreset(steps=2, resolution=24, tokens=24))
