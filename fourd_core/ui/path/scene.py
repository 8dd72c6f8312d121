"""What the path tab draws round the subject: a grid, footprints, the path and the camera, in `world.glb`'s frame."""

from typing import Any

import numpy as np

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.contacts import legs_of
from fourd_core.trajectory.world import World

MAX_GRID_LINES = 60
PRINT_SIZE, PATH_WIDTH = np.array([0.03, 0.055]), 0.012
"""Half a footprint's width and length, and half the path's width, in subject heights."""


def footprints(world: World) -> dict[str, tuple[Points, Points]]:
    """For each side, where its feet were put down and which way the body then faced."""
    if not (body := world.body):
        return {}
    found: dict[str, list[Points]] = {"left": [], "right": []}
    forwards, soles = body.forwards(world.camera.times), body.soles * (1, 0, 1)
    for index, leg in enumerate(legs_of(body.plan)):
        found[leg.name.split("_")[0]] += [
            np.array([np.median(soles[at, index], axis=0), forwards[at.start]]) for at in world.contacts.stances(index)
        ]
    return {side: (np.array(prints)[:, 0], np.array(prints)[:, 1]) for side, prints in found.items() if prints}


def scene_of(world: World) -> dict[str, Any]:
    """`shapes` are flat lists of the corners of lines or triangles, by their colour's name in renderer.js."""
    low, high = world.centres.min(axis=0), world.centres.max(axis=0)
    margin, spacing = 1.2 * world.height, 1.0
    while (high - low).max() + 2 * margin > MAX_GRID_LINES * spacing:
        spacing *= 10
    lines = {"grid": _grid(low - margin, high + margin, spacing), "camera": _frustums(world)}
    triangles = {side: _ellipses(*prints, PRINT_SIZE * world.height) for side, prints in footprints(world).items()}
    triangles["path"] = _ribbon(world.centres * (1, 0, 1), PATH_WIDTH * world.height)
    return {
        "lines": {name: corners.round(4).ravel().tolist() for name, corners in lines.items()},
        "triangles": {name: corners.round(4).ravel().tolist() for name, corners in triangles.items()},
        "centres": world.centres.round(4).tolist(),
        "middle": ((low + high) / 2).tolist(),
        "travel": float(np.linalg.norm(high - low)),
        "height": world.height,
        "spacing": spacing,
    }


def _grid(low: Points, high: Points, spacing: float) -> np.ndarray:
    xs, zs = (np.arange(np.floor(low[axis] / spacing), np.ceil(high[axis] / spacing) + 1) * spacing for axis in (0, 2))
    return np.array([*([(x, 0, zs[0]), (x, 0, zs[-1])] for x in xs), *([(xs[0], 0, z), (xs[-1], 0, z)] for z in zs)])


def _frustums(world: World) -> np.ndarray:
    """The camera's first and last pose, and the line between its positions."""
    path, lens = world.camera, world.camera.lens
    corners = lens.rays(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (lens.width, lens.height)) * 0.25 * world.height
    edges = np.vstack([np.stack([corners, end], axis=1) for end in (0 * corners, np.roll(corners, 1, axis=0))])
    ends = (edges @ path.rotations[frame].T + path.positions[frame] for frame in (0, -1))
    return np.vstack([*ends, np.stack([path.positions[:-1], path.positions[1:]], axis=1)])


def _ellipses(centres: Points, forwards: Points, radii: np.ndarray) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 13)
    axes = np.stack([np.cross(forwards, [0, 1, 0]), forwards], axis=1)
    rims = centres[:, None] + (np.column_stack([np.cos(angles), np.sin(angles)]) * radii) @ axes
    return np.stack(np.broadcast_arrays(centres[:, None], rims[:, :-1], rims[:, 1:]), axis=2)


def _ribbon(points: Points, half_width: float) -> np.ndarray:
    """WebGL's own lines are one pixel wide."""
    starts, ends = points[:-1], points[1:]
    side = normalise(np.cross(ends - starts, [0, 1, 0])) * half_width
    return np.stack([starts - side, starts + side, ends + side, starts - side, ends + side, ends - side], axis=1)
