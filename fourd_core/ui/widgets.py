"""The parts of the page that Gradio lacks, and the values that they show. Their sources are in `static/`."""

import html
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr
import numpy as np
import plotly

from fourd_core.metrics.sequences import SCORE_NAMES
from fourd_core.ui.action_bench import ActionBench, ShownActions
from fourd_core.ui.path_bench import ShownPath
from fourd_core.ui.tuning_bench import Outcome, TuningBench
from fourd_core.ui.workbench import Result, Workbench

STATIC = Path(__file__).parent / "static"
PLOTLY = Path(plotly.__file__).parent / "package_data" / "plotly.min.js"
"""Served from the installed package, since a workshop may have no network."""
LOSS_POINTS, STEPS_A_POINT = 50, 6
"""One step's loss says more about its batch than about the training, so the plot shows means."""


def static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def widget(name: str, *scripts: str) -> gr.HTML:
    """`name`.html run by `name`.js, in a shadow root, which Gradio leaves alone when it redraws."""
    markup = f"<style>{static('widgets.css')}</style>{static(f'{name}.html')}"
    mount = "const root = element.querySelector('.host').attachShadow({mode: 'open'});"
    fill = f"root.innerHTML = {json.dumps(markup)};"
    source = "\n".join([mount, fill, *(static(f"{script}.js") for script in (*scripts, name))])
    return gr.HTML(html_template="<div class='host'></div>", js_on_load=source, elem_id=name, apply_default_css=False)


def status_line(text: str, problem: bool = False) -> str:
    return f"<p role='{'alert' if problem else 'status'}'>{html.escape(text)}</p>"


def subject_value(bench: Workbench) -> dict[str, Any] | None:
    if bench.frames is None:
        return None
    return {
        "times": bench.frames.times,
        "size": bench.frames.size,
        "pictures": [_url(picture) for picture in bench.pictures],
        "clicked": bench.clicked_frames,
        "untracked": bench.untracked,
    }


def comparison_value(result: Result | None) -> dict[str, Any] | None:
    if result is None:
        return None
    made = result.generation
    window = f"window of {result.model.window}" if result.model.window > 1 else "no window"
    label = f"{made.backbone}, {'adapted, ' if result.model.adapter else ''}{window}"
    return {
        "times": made.times,
        "pictures": [_url(picture) for picture in result.pictures],
        "panes": [
            {"label": label, "file": "flip-book.glb", "note": _flicker(made.flicker)},
            {"label": made.baseline, "file": "baseline.glb", "note": _flicker(made.baseline_flicker)},
        ],
        "folder": _url(result.folder),
        "warnings": made.warnings,
    }


def asset_value(result: Result | None) -> dict[str, Any] | None:
    if result is None or result.asset is None:
        return None
    rig, folder = result.asset.rig, result.asset.folder
    note = f"{rig.faces:,} triangles, {rig.joints} joints, overlap {rig.mean_overlap:.2f}"
    return {
        "times": result.generation.times,
        "pictures": [_url(picture) for picture in result.pictures],
        "panes": [{"label": "The asset", "file": "animation.glb", "note": note}],
        "folder": _url(folder),
        "files": [file.name for file in folder.iterdir()],
        "warnings": rig.warnings,
    }


def path_value(shown: ShownPath | None) -> dict[str, Any] | None:
    if shown is None:
        return None
    path = shown.trajectory
    facts = [
        f"Mean overlap {path.mean_overlap:.2f}.",
        f"Field of view {path.fov:.0f}°, {path.fov_source}.",
        "Ground fitted to the feet." if path.ground_source == "fitted" else "Camera assumed level.",
        "In metres." if path.unit == "metre" else "The subject spans 2 units.",
    ]
    return {
        "times": path.times,
        "pictures": [_url(picture) for picture in shown.pictures],
        "folder": _url(shown.folder),
        "plotly": _url(PLOTLY),
        "facts": " ".join(facts),
        "warnings": path.warnings,
    }


def training_value(bench: TuningBench) -> dict[str, Any] | None:
    if not bench.glimpses:
        return None
    points = min(math.ceil(len(bench.losses) / STEPS_A_POINT), LOSS_POINTS)
    stretches = np.array_split(bench.losses, points) if points else []
    return {
        "glimpses": {name: {"picture": _url(each.picture), "cd": each.cd} for name, each in bench.glimpses.items()},
        "losses": [float(stretch.mean()) for stretch in stretches],
        "steps": len(bench.losses),
    }


def outcome_value(outcome: Outcome | None) -> dict[str, Any] | None:
    if outcome is None:
        return None
    rows = [[pane.label, *(f"{x:.4f}" for x in pane.scores.named().values())] for pane in outcome.panes if pane.scores]
    return {
        "times": outcome.times,
        "pictures": [_url(picture) for picture in outcome.pictures],
        "panes": [{"label": pane.label, "file": pane.file, "note": _flicker(pane.flicker)} for pane in outcome.panes],
        "folder": _url(outcome.folder),
        "adapter": {"name": outcome.adapter.name, "url": _url(outcome.adapter)},
        "scores": [["", *SCORE_NAMES], *rows] if rows else [],
        "warnings": outcome.warnings,
    }


def actions_value(shown: ShownActions | None) -> dict[str, Any] | None:
    if shown is None:
        return None
    segments = shown.reading.segments if shown.reading.searched else ()
    return asdict(shown.reading.verdict) | {
        "segments": list(map(asdict, segments)),
        "folder": _url(shown.folder),
        "plotly": _url(PLOTLY),
        "warnings": shown.notes,
    }


def lessons_value(bench: ActionBench) -> dict[str, Any]:
    actions = [(name, len(recordings)) for name, recordings in bench.lessons.items()]
    return {"actions": actions, "recogniser": bench.own and _url(bench.own)}


def _flicker(value: float | None) -> str:
    return "" if value is None else f"flicker {value:.4f}"


def _url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"
