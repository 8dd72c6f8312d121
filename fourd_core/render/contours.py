"""A silhouette's coverage and its derivatives, from scan lines through a mesh's contour edges.

With every projected face given the same winding, the edges between neighbours that face the same way cancel, which
leaves the contour edges. A point is covered where its winding number in those is not zero, and scan lines find where
that changes. Only the outline affects a pixel's coverage, so the gradient is a sum along it.
"""

import numba
import numpy as np

from fourd_core.render.raster import NEAR

SCAN_LINES = 4
"""Scan lines per pixel, horizontally and vertically."""


@numba.njit(cache=True, nogil=True, fastmath=True)
def contour_edges(
    points: np.ndarray, faces: np.ndarray, edges: np.ndarray, sides: np.ndarray, projection: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each vertex's x, y and depth; the contour edges; and each one's signed count of adjacent faces."""
    screen = np.empty((len(points), 3))
    for i in range(len(points)):
        for axis in range(3):
            row = projection[axis]
            screen[i, axis] = row[0] * points[i, 0] + row[1] * points[i, 1] + row[2] * points[i, 2] + row[3]
        screen[i, 0] /= max(screen[i, 2], NEAR)
        screen[i, 1] /= max(screen[i, 2], NEAR)
    counts = np.zeros(len(edges), np.int8)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if min(screen[a, 2], screen[b, 2], screen[c, 2]) > NEAR:
            x, y = screen[a, 0], screen[a, 1]
            anticlockwise = (screen[b, 0] - x) * (screen[c, 1] - y) > (screen[b, 1] - y) * (screen[c, 0] - x)
            counts[sides[face, 0]] += 2 * (anticlockwise == (a < b)) - 1
            counts[sides[face, 1]] += 2 * (anticlockwise == (b < c)) - 1
            counts[sides[face, 2]] += 2 * (anticlockwise == (c < a)) - 1
    kept = np.flatnonzero(counts)
    return screen, edges[kept], counts[kept]


@numba.njit(cache=True, nogil=True)
def _crossings(screen: np.ndarray, edges: np.ndarray, axis: int, lines: int) -> tuple[np.ndarray, np.ndarray]:
    """The scan lines' crossings, as rows of (position, fraction along the edge, edge), and each line's first row."""
    line_ranges = np.empty((len(edges), 2), np.int64)
    starts = np.zeros(lines + 1, np.int64)
    for edge in range(len(edges)):
        a, b = screen[edges[edge, 0], 1 - axis], screen[edges[edge, 1], 1 - axis]
        line_ranges[edge, 0] = np.ceil(min(max(min(a, b) * SCAN_LINES - 0.5, 0), lines))
        line_ranges[edge, 1] = np.ceil(min(max(max(a, b) * SCAN_LINES - 0.5, 0), lines))
        for line in range(line_ranges[edge, 0], line_ranges[edge, 1]):
            starts[line + 1] += 1
    starts = np.cumsum(starts)
    found, ends = np.empty((starts[-1], 3)), starts.copy()
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        for line in range(line_ranges[edge, 0], line_ranges[edge, 1]):
            fraction = ((line + 0.5) / SCAN_LINES - screen[a, 1 - axis]) / (screen[b, 1 - axis] - screen[a, 1 - axis])
            position, slot = screen[a, axis] + fraction * (screen[b, axis] - screen[a, axis]), ends[line]
            while slot > starts[line] and found[slot - 1, 0] > position:
                found[slot, 0], found[slot, 1], found[slot, 2] = found[slot - 1]
                slot -= 1
            found[slot, 0], found[slot, 1], found[slot, 2] = position, fraction, edge
            ends[line] += 1
    return found, starts


@numba.njit(cache=True, nogil=True)
def scan_contour(
    points: np.ndarray, screen: np.ndarray, edges: np.ndarray, counts: np.ndarray, axis: int, image: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add this axis's half of the coverage to `image`.

    Returns the outline's pixels, and the Jacobian of each one's coverage with respect to the projection, for motion
    along this axis.
    """
    side = len(image)
    found, starts = _crossings(screen, edges, axis, side * SCAN_LINES)
    pixels, jacobians, count = np.empty(len(found), np.int64), np.zeros((len(found), 12), np.float32), 0
    steps = np.zeros((side, side + 1))
    for line in range(side * SCAN_LINES):
        across, winding = line // SCAN_LINES, 0
        for crossing in range(starts[line], starts[line + 1]):
            position, fraction, edge = found[crossing, 0], found[crossing, 1], int(found[crossing, 2])
            a, b, was_inside = edges[edge, 0], edges[edge, 1], winding != 0
            winding += counts[edge] if screen[a, 1 - axis] < screen[b, 1 - axis] else -counts[edge]
            if was_inside == (winding != 0) or position >= side:
                continue
            change, along = (-1.0 if was_inside else 1.0) / SCAN_LINES, int(max(position, 0))
            steps[across, along] += change * (along + 1 - max(position, 0))
            steps[across, along + 1] += change * (max(position, 0) - along)
            if position >= 0:
                pixels[count] = along * side + across if axis else across * side + along
                for vertex, weight in ((a, 1 - fraction), (b, fraction)):
                    for k in range(4):
                        derivative = -change * weight * points[vertex, k] / screen[vertex, 2]
                        jacobians[count, 4 * axis + k] += derivative
                        jacobians[count, 8 + k] -= derivative * screen[vertex, axis]
                count += 1
    for across in range(side):
        coverage = 0.0
        for along in range(side):
            coverage += steps[across, along]
            image[along if axis else across, across if axis else along] += min(max(coverage, 0), 1) / 2
    return pixels[:count], jacobians[:count]
