"""The actions tab's demos: colour videos, and depth recordings."""

from pathlib import Path

from fourd_core.runtime.hub import shipped
from fourd_core.ui.actions.results import OpenedRecording

COLOUR_DEMOS = {
    "wave": (15, [("wave", 3, 2)]),
    "clap": (-10, [("clap", 4, 0)]),
    "squats": (50, [("squat", 3, 2)]),
    "push-ups": (75, [("push-up", 3, 0)]),
    "workout": (25, [("jumping jacks", 3, 2), ("squat", 2, 2), ("punch", 4, 0)]),
}
"""The camera's azimuth, and each action with its repetitions and its seed."""
OPENING_DEMO = "wave"
RENDERED = "Synthetic: a render of written motion, of the kind that Everyday learnt from. Real people are harder."
SCANNED = "Synthetic: our procedural person before a virtual depth camera. No shipped model was trained on it."


def colour_demos() -> dict[str, Path]:
    return {name: shipped("demos") / "actions" / f"{name}.mp4" for name in COLOUR_DEMOS}


def depth_demos() -> dict[str, Path]:
    return {path.stem.replace("-", " "): path for path in sorted((shipped("demos") / "actions").glob("*.npz"))}


def demos() -> dict[str, Path]:
    return colour_demos() | depth_demos()


def opened_demo(name: str) -> OpenedRecording:
    return OpenedRecording(demos()[name], f"The demo “{name}”", RENDERED if name in COLOUR_DEMOS else SCANNED)
