"""fourd: a video of one moving subject to an animated 3D asset.

The names in `__all__` are the public interface; the modules behind them may change. They load on first use, so that
importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fourd_core.errors import InputError
from fourd_core.settings import (
    EvaluateSettings,
    ExportSettings,
    FinetuneSettings,
    GenerateSettings,
    RecognizeSettings,
    RigSettings,
    TrajectorySettings,
)

if TYPE_CHECKING:
    from fourd_core.dynamic4d.verdicts import Guess, Segment, Verdict
    from fourd_core.metrics.sequences import Scores
    from fourd_core.pipelines.evaluate import evaluate, evaluate_folder
    from fourd_core.pipelines.export import export
    from fourd_core.pipelines.finetune import Finetuning, finetune
    from fourd_core.pipelines.generate import Generation, generate
    from fourd_core.pipelines.live import ActionStream
    from fourd_core.pipelines.many import generate_many
    from fourd_core.pipelines.recognize import Recognition, recognize
    from fourd_core.pipelines.rig import Rig, add_rig
    from fourd_core.pipelines.trajectory import Trajectory, recover_trajectory

__version__ = "0.1.0"
__all__ = [
    "ActionStream",
    "EvaluateSettings",
    "ExportSettings",
    "FinetuneSettings",
    "Finetuning",
    "GenerateSettings",
    "Generation",
    "Guess",
    "InputError",
    "Recognition",
    "RecognizeSettings",
    "Rig",
    "RigSettings",
    "Scores",
    "Segment",
    "Trajectory",
    "TrajectorySettings",
    "Verdict",
    "add_rig",
    "evaluate",
    "evaluate_folder",
    "export",
    "finetune",
    "generate",
    "generate_many",
    "recognize",
    "recover_trajectory",
]

_HOMES = {
    "generate": "pipelines.generate",
    "generate_many": "pipelines.many",
    "Generation": "pipelines.generate",
    "recover_trajectory": "pipelines.trajectory",
    "Trajectory": "pipelines.trajectory",
    "add_rig": "pipelines.rig",
    "Rig": "pipelines.rig",
    "export": "pipelines.export",
    "finetune": "pipelines.finetune",
    "Finetuning": "pipelines.finetune",
    "evaluate": "pipelines.evaluate",
    "evaluate_folder": "pipelines.evaluate",
    "Scores": "metrics.sequences",
    "recognize": "pipelines.recognize",
    "Recognition": "pipelines.recognize",
    "ActionStream": "pipelines.live",
    "Guess": "dynamic4d.verdicts",
    "Segment": "dynamic4d.verdicts",
    "Verdict": "dynamic4d.verdicts",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
