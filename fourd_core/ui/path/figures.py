"""The path tab's Plotly figures, and the lines of its 3D scene."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.io.json import to_json_plotly

from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.contacts import legs_of, true_runs
from fourd_core.trajectory.angles import angle_errors, joint_angles
from fourd_core.trajectory.world import World
from fourd_core.ui.path.scene import footprints, scene_of

TEXT_COLOR, GRID_COLOR, ACCENT = "#7c869b", "rgba(124, 134, 155, 0.22)", "#6366f1"
SIDE_COLORS = {"left": "#0ea5e9", "right": "#f97316"}
JOINT_COLORS = ("#6366f1", "#ec4899", "#10b981", "#f59e0b", "#0ea5e9")
BAND_OPACITY = 0.13
AXIS = {"gridcolor": GRID_COLOR, "zeroline": False}
LAYOUT: dict[str, Any] = {
    "template": "none",
    "paper_bgcolor": "rgba(0, 0, 0, 0)",
    "plot_bgcolor": "rgba(0, 0, 0, 0)",
    "font": {"family": "system-ui, sans-serif", "color": TEXT_COLOR},
    "showlegend": False,
    "margin": {"l": 56, "r": 16, "t": 12, "b": 52},
}


def view_json(world: World, unit: str) -> str:
    """The scene, and the figures by name. A figure's first trace is the one that the page moves as it plays."""
    figures = {"top": _top_view(world, unit), "speed": _speed_plot(world, unit)}
    if world.body:
        errors = angle_errors(world.body, world.rays)
        figures["angles"] = _angle_plot(joint_angles(world.body), errors, world.camera.times)
    return to_json_plotly(
        {"scene": scene_of(world), "figures": {k: f.update_layout(LAYOUT).to_dict() for k, f in figures.items()}}
    )


def _from_above(points: Points) -> dict[str, np.ndarray]:
    return {"x": points[:, 0], "y": -points[:, 2]}


def _top_view(world: World, unit: str) -> go.Figure:
    """Framed on the path, so the camera may be out of sight until the plot is zoomed out."""
    ring = {"size": 14, "color": "rgba(0, 0, 0, 0)", "line": {"color": ACCENT, "width": 2}}
    prints, cameras = footprints(world), _from_above(world.camera.positions)
    traces = (
        go.Scatter(**_from_above(world.centres[:1]), marker=ring, hoverinfo="skip"),
        go.Scatter(name="path", **_from_above(world.centres), mode="lines", line={"color": ACCENT}),
        go.Scatter(name="camera", **cameras, mode="markers", marker={"symbol": "triangle-down", "color": TEXT_COLOR}),
        *(
            go.Scatter(name=f"{side} foot", **_from_above(at), mode="markers", marker_color=SIDE_COLORS[side])
            for side, (at, _) in prints.items()
        ),
    )
    shown, margin = _from_above(np.vstack([world.centres, *(at for at, _ in prints.values())])), 0.2 * world.height
    x, y = ([values.min() - margin, values.max() + margin] for values in shown.values())
    return go.Figure(traces).update_layout(
        xaxis={"title": f"To the right ({unit})", "range": x, **AXIS},
        yaxis={"title": f"Ahead ({unit})", "range": y, "scaleanchor": "x", **AXIS},
    )


def _over_time(times: np.ndarray, title: str, *traces: go.Scatter) -> go.Figure:
    """With a cursor, on a second axis that runs from 0 to 1."""
    line = {"color": TEXT_COLOR, "width": 1}
    cursor = go.Scatter(x=[0, 0], y=[0, 1], yaxis="y2", mode="lines", line=line, hoverinfo="skip")
    return go.Figure([cursor, *traces]).update_layout(
        xaxis={"title": "Time (s)", "range": [0, times[-1] or 1], **AXIS},
        yaxis={"title": title, "rangemode": "tozero", **AXIS},
        yaxis2={"overlaying": "y", "range": [0, 1], "visible": False},
    )


def _speed_plot(world: World, unit: str) -> go.Figure:
    """Each foot's stances are bars along the bottom."""
    times = world.camera.times
    traces = [go.Scatter(name="speed", x=times, y=world.speeds, mode="lines", line={"color": ACCENT})]
    for row, leg in enumerate(legs_of(world.body.plan) if world.body else ()):
        x = [time for at in world.contacts.stances(row) for time in (times[at.start], times[at.stop - 1], None)]
        line = {"color": SIDE_COLORS[leg.name.split("_")[0]], "width": 5}
        name = leg.name.replace("_", " ")
        traces.append(go.Scatter(name=name, x=x, y=[0.03 + 0.04 * row] * len(x), yaxis="y2", mode="lines", line=line))
    return _over_time(times, f"Speed ({unit}/s)", *traces)


def _angle_plot(angles: dict[str, np.ndarray], errors: dict[str, np.ndarray], times: np.ndarray) -> go.Figure:
    """Each line is in a band of its typical error. The page shows and hides a joint's traces by their `meta`."""
    seen = {column: column.replace("_", " ").split(" ", 1) for column in angles if np.isfinite(angles[column]).any()}
    joints, traces = list(dict.fromkeys(joint for _, joint in seen.values())), []
    for column, (side, joint) in seen.items():
        degrees, colour = angles[column], JOINT_COLORS[joints.index(joint)]
        style = {"name": f"{side} {joint}", "meta": joint, "visible": joint == joints[0]}
        line = {"color": colour, "dash": "solid" if side == "left" else "dot"}
        band = {"mode": "none", "fill": "toself", "fillcolor": colour, "opacity": BAND_OPACITY, "hoverinfo": "skip"}
        traces.append(go.Scatter(x=times, y=degrees.round(1), mode="lines", line=line, **style))
        traces.append(go.Scatter(**_band(times, degrees, errors[column]), **band, **style))
    return _over_time(times, "Angle (°)", *traces)


def _band(times: np.ndarray, values: np.ndarray, errors: np.ndarray) -> dict[str, np.ndarray]:
    """An outline for each run of values, with NaN between them."""
    runs, low, high = true_runs(np.isfinite(values)), values - errors, values + errors
    return {
        "x": np.hstack([[*times[at], *times[at][::-1], np.nan] for at in runs]),
        "y": np.hstack([[*low[at], *high[at][::-1], np.nan] for at in runs]).round(1),
    }
