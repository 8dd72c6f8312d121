"""Values as a browser sends them. A slider's number box may be empty, out of range, between two steps, or an `int`."""

from dataclasses import dataclass
from typing import Any

import gradio as gr

Typed = float | None


@dataclass(frozen=True)
class Range:
    minimum: float
    maximum: float
    step: float

    def nearest(self, typed: Typed, current: float) -> float:
        """The slider's position that is nearest to what was typed. An empty box keeps the `current` one."""
        if typed is None:
            return current
        steps = round((min(max(typed, self.minimum), self.maximum) - self.minimum) / self.step)
        return float(round(self.minimum + steps * self.step, 6))

    def slider(self, label: str, value: float, **options: Any) -> gr.Slider:
        return gr.Slider(self.minimum, self.maximum, value, step=self.step, label=label, buttons=[], **options)
