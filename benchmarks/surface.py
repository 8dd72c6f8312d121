"""The surface search against a dense grid, on the fields of real characters: `python -m benchmarks.surface`."""

import numpy as np
import tyro
from scipy.ndimage import label
from scipy.spatial import KDTree

from benchmarks.table import print_table
from fourd_core.benchmarking.clips import chosen_clips
from fourd_core.finetuning.validation import RENDER_FPS
from fourd_core.formats.characters import list_characters
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.mesh import Mesh, Points, subject_scale
from fourd_core.geometry.surface import iso_surface
from fourd_core.geometry.surface_search import search_surface
from fourd_core.runtime.hub import data_folder
from fourd_core.synthetic.rendering.clean import looped_poses

SAMPLES_A_CELL = 16


class SolidField:
    """Negative inside a mesh that fills the box, as TripoSG's shapes do. It gives no hint of distance."""

    def __init__(self, mesh: Mesh, cells: int) -> None:
        self.cells, self.queries = cells, 0
        mesh = mesh.transformed(translation=-mesh.bounds.mean(axis=0)).transformed(
            0.99 * subject_scale(mesh.bounds[None])
        )
        count = SAMPLES_A_CELL * mesh.area() * (cells / 2) ** 2
        empty = np.ones((cells + 1,) * 3, bool)
        empty[self._nodes(mesh.sample(int(count), np.random.default_rng(0)))] = False
        self.values = np.where(label(empty)[0] == 1, np.float32(1), np.float32(-1))

    def _nodes(self, points: Points) -> tuple[np.ndarray, ...]:
        return tuple(np.rint((points + 1) * self.cells / 2).astype(int).clip(0, self.cells).T)

    def __call__(self, points: Points) -> np.ndarray:
        self.queries += len(points)
        return self.values[self._nodes(points)]


def main(cells: int = 256, frames: int = 2) -> None:
    rows = []
    for entry in (entry for entry in list_characters(data_folder()) if entry.split == "test"):
        character, found, shares, gaps = read_character(entry.path), None, [], []
        for pose in looped_poses(character, chosen_clips(character, 1)[0], frames, RENDER_FPS):
            field = SolidField(pose, cells)
            found = search_surface(field, 1, cells, found)
            assert found is not None
            ours, dense = (found.vertices + 1) * cells / 2, iso_surface(field.values).vertices
            shares.append(100 * field.queries / cells**3)
            gaps += [KDTree(a).query(b)[0].max() for a, b in ((ours, dense), (dense, ours))]
        rows.append([entry.path.stem, shares[0], max(shares[1:]), max(gaps)])
    header = ["Character", "Queries, first frame (%)", "Queries, later frames (%)", "Largest gap (cells)"]
    print_table(header, rows, digits=2)


if __name__ == "__main__":
    tyro.cli(main)
