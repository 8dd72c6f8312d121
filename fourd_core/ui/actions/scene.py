"""The JSON that the actions tab plays: the coloured cloud, pre-training's reconstruction, and the confidences."""

from typing import Any

import numpy as np
from jaxtyping import Int
from plotly.io.json import to_json_plotly
from torch import Tensor

from fourd_core.actions.data.recordings import Recording
from fourd_core.actions.inspection import inspect_frames
from fourd_core.actions.model.preprocessing import uniform_frame_indices
from fourd_core.actions.model.recogniser import Recogniser
from fourd_core.actions.model.storage import read_autoencoder, resolve_weights
from fourd_core.actions.recognize import RecordingPrediction

SHOWN_FPS = 15


def shown_frames(recording: Recording) -> Int[np.ndarray, " frame"]:
    length = len(recording.points)
    return uniform_frame_indices(0, length, min(max(round(recording.seconds * SHOWN_FPS), 2), length))


def scene_json(recording: Recording, prediction: RecordingPrediction, recogniser: Recogniser) -> str:
    shown = shown_frames(recording)
    frames, steps = inspect_frames(recording, shown, recogniser, read_autoencoder(resolve_weights("encoder")))
    top = [recogniser.labels.index(guess.label) for guess in prediction.verdict.top]
    scene: dict[str, Any] = {
        "times": recording.frame_indices[shown] / recording.fps,
        "frames": [
            {
                "points": _columns(frame.points),
                "motion": (100 * frame.speed).int().numpy(),
                "attention": (100 * frame.attention).int().numpy(),
                "step": frame.step,
            }
            for frame in frames
        ],
        "steps": [{name: _columns(points) for name, points in vars(step).items()} for step in steps],
        "curves": [prediction.probabilities[shown, label].round(3) for label in top],
    }
    return to_json_plotly(scene)


def _columns(points: Tensor) -> np.ndarray:
    return np.ascontiguousarray(points.double().numpy().T.round(3))
