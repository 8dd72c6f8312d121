"""fourd: a video of one moving subject to an animated 3D asset.

The names in `__all__` are the public interface; the modules behind them may change. They load on first use, so that
importing the package does not import torch.
"""
# ruff: noqa: F401

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fourd_core.errors import InputError
from fourd_core.settings import (
    BenchmarkSettings,
    EvaluateSettings,
    ExportSettings,
    FinetuneSettings,
    GenerateSettings,
    RecognizeSettings,
    RigSettings,
    TrajectorySettings,
)

if TYPE_CHECKING:
    from fourd_core.actions.predictions import Guess, Segment, Verdict
    from fourd_core.actions.recognize import Recognition, recognize
    from fourd_core.actions.stream import ActionStream
    from fourd_core.backbones.custom import CustomBackbone
    from fourd_core.benchmarking.pipeline import benchmark
    from fourd_core.benchmarking.results import Benchmark
    from fourd_core.finetuning.pipeline import Finetuning, finetune
    from fourd_core.metrics.sequences import Scores
    from fourd_core.pipelines.batch import generate_many
    from fourd_core.pipelines.evaluate import evaluate, evaluate_folder
    from fourd_core.pipelines.export import export
    from fourd_core.pipelines.generate import Generation, generate
    from fourd_core.pipelines.rig import add_rig
    from fourd_core.pipelines.trajectory import Trajectory, recover_trajectory
    from fourd_core.runs.summaries import Rig
    from fourd_core.swit.interception import sliding_window

__version__ = "0.3.0"
_MODULES = {
    "actions.predictions": ("Guess", "Segment", "Verdict"),
    "actions.recognize": ("Recognition", "recognize"),
    "actions.stream": ("ActionStream",),
    "backbones.custom": ("CustomBackbone",),
    "benchmarking.pipeline": ("benchmark",),
    "benchmarking.results": ("Benchmark",),
    "finetuning.pipeline": ("Finetuning", "finetune"),
    "metrics.sequences": ("Scores",),
    "pipelines.batch": ("generate_many",),
    "pipelines.evaluate": ("evaluate", "evaluate_folder"),
    "pipelines.export": ("export",),
    "pipelines.generate": ("Generation", "generate"),
    "pipelines.rig": ("add_rig",),
    "pipelines.trajectory": ("Trajectory", "recover_trajectory"),
    "runs.summaries": ("Rig",),
    "swit.interception": ("sliding_window",),
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}
__all__ = ["InputError", *(name for name in list(globals()) if name.endswith("Settings")), *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    collecting = gc.isenabled()
    gc.disable()  # Imports make objects that last, and searching them for garbage is a fifth of the wait.
    try:
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    finally:
        if collecting:
            gc.enable()
