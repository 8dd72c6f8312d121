"""The JSON values that the fine-tuning tab's widgets show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from fourd_core.ui.finetuning.outcome import MEANINGS, ScoreChange, compare_panes, outcome
from fourd_core.ui.finetuning.results import TrainedAdapter
from fourd_core.ui.finetuning.state import FinetuneTabState
from fourd_core.ui.widgets import file_url, flicker_note

MAX_LOSS_POINTS = 50
"""One step's loss depends mostly on its batch, so a longer run's plot shows means over several."""


def training_value(state: FinetuneTabState) -> dict[str, Any] | None:
    if (subject := state.subject) is None:
        return None
    return {
        "origin": subject.split.name,
        "previews": {name: {"picture": file_url(each.picture), "cd": each.cd} for name, each in state.previews.items()},
        "loss": loss_plot(state.losses) if state.losses or state.training else None,
    }


def loss_plot(losses: Sequence[float]) -> dict[str, Any]:
    """Its points, as a step and a loss, and the ticks of both axes, which start at 0 and span them."""
    by_step = np.column_stack([np.arange(len(losses)) + 1, losses])
    chunks = np.array_split(by_step, min(len(losses), MAX_LOSS_POINTS)) if losses else []
    points = [[chunk[-1, 0], chunk[:, 1].mean()] for chunk in chunks]
    ends = max(len(losses), 10), max((loss for _, loss in points), default=0) or 1
    steps, values = (np.round(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, end), 12).tolist() for end in ends)
    return {"points": np.array(points).tolist(), "steps": steps, "losses": values}


def before_after_value(state: FinetuneTabState) -> dict[str, Any] | None:
    if (result := state.result) is None:
        return None
    before, after = result.panes[:2]
    changes = compare_panes(before, after)
    return {
        "origin": result.adapter.origin,
        "outdated": result.subject is not state.subject,
        "times": result.times,
        "pictures": [file_url(picture) for picture in result.pictures],
        "panes": [
            {"label": pane.label, "file": pane.file, "note": flicker_note(pane.flicker)} for pane in result.panes
        ],
        "folder": file_url(result.folder),
        "adapter": _link(result.adapter),
        "outcome": outcome(changes, has_truth=bool(before.scores)),
        "scores": [_score_row(change) for change in changes if before.scores],
        "warnings": result.warnings,
    }


def other_adapters_value(state: FinetuneTabState) -> dict[str, Any]:
    """Those of earlier or cancelled trainings."""
    compared = state.result and state.result.adapter
    return {"adapters": [_link(each) for each in state.adapters if each is not compared]}


def _link(adapter: TrainedAdapter) -> dict[str, str]:
    return {"name": adapter.path.name, "url": file_url(adapter.path), "origin": adapter.origin}


def _score_row(change: ScoreChange) -> dict[str, Any]:
    cells = [f"{change.before:.4f}", f"{change.after:.4f}", change.label]
    return {"name": change.name, "meaning": MEANINGS[change.name], "cells": cells, "verdict": change.verdict}
