"""The library's messages name settings. On the page they name its controls."""

from fourd_core.messages import worded

LABELS = {
    "start": "“Start”",
    "end": "“End”",
    "fps": "“Frames a second”",
    "window": "“Window”",
    "backbone": "“Model”",
    "skeleton": "“What is the subject?”",
    "fov": "“Vertical field of view”",
    "height": "“Subject's height”",
    "axes": "“Axes”",
    "rotate": "“Turn”",
}


def in_page_words(message: str | Exception) -> str:
    return worded(message, LABELS)
