"""The files that users open, written from the finished stages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fourd_core.formats.gltf_writer import World, write_asset, write_flip_book
from fourd_core.formats.meshes import write_ply
from fourd_core.formats.output import numbered
from fourd_core.formats.stores import AssetStore, FrameStore, GrowthStore, MeshStore
from fourd_core.formats.video import write_video
from fourd_core.geometry.camera import Camera, facing, orbit
from fourd_core.geometry.crop import Image
from fourd_core.geometry.mesh import Mesh
from fourd_core.progress import Progress, tracked
from fourd_core.render.preview import fitted, painter
from fourd_core.threads import in_threads
from fourd_core.trajectory.placement import Placement, place

PANEL = 320
PREVIEW_CAMERA = Camera.from_fov(PANEL, PANEL, 25)
PREVIEW_DISTANCE = 5.6


@dataclass(frozen=True)
class PlacedMeshes:
    """One mesh in the subject frame for every input frame. A frame with no subject has the nearest one's."""

    raw: MeshStore
    times: Sequence[float]
    growth: GrowthStore

    @classmethod
    def of(cls, stages: dict[str, Path]) -> "PlacedMeshes":
        """Those of a finished run."""
        return cls(MeshStore(stages["shapes"]), FrameStore(stages["frames"]).times, GrowthStore(stages["growth"]))

    @cached_property
    def placements(self) -> list[tuple[int, Placement]]:
        frames = self.raw.frames
        whole, growth = self.growth.whole[frames], self.growth.growth[frames]
        placements = place(np.array(self.times)[frames], self.raw.lengths, self.raw.bounds, whole, growth)
        nearest = np.searchsorted((frames[1:] + frames[:-1]) / 2, np.arange(len(self.times)))
        return [(int(frames[i]), placements[i]) for i in nearest]

    def __getitem__(self, frame: int) -> Mesh:
        index, placement = self.placements[frame]
        return placement.apply(self.raw.mesh(index))

    def __iter__(self) -> Iterator[Mesh]:
        return (self[frame] for frame in range(len(self.times)))


def write_meshes(folder: Path, meshes: PlacedMeshes, progress: Progress) -> None:
    folder.mkdir(parents=True)
    for index, mesh in enumerate(tracked(meshes, "Writing meshes", len(meshes.times), progress)):
        write_ply(numbered(folder, index, ".ply"), mesh)


def write_animation(
    path: Path, meshes: PlacedMeshes, rigged: AssetStore | None, progress: Progress, world: World | None = None
) -> None:
    """The rigged asset where there is one, and else a flip-book."""
    progress(stage := "Writing the animation" if world is None else "Writing the world", 0, None)
    if rigged is None:
        write_flip_book(path, tracked(meshes, stage, len(meshes.times), progress), meshes.times, world)
    else:
        write_asset(path, rigged.asset(), world)


def write_preview(path: Path, frames: FrameStore, meshes: PlacedMeshes, progress: Progress) -> None:
    """The input beside the result from the camera and from the side."""
    width = int(np.clip(PANEL * frames.size[0] / frames.size[1], PANEL / 2, 2 * PANEL))
    away = np.array([0, 0, -PREVIEW_DISTANCE])

    def pictures() -> Iterator[tuple[float, Image]]:
        read = in_threads(lambda i: (meshes[i], fitted(frames.image(i), width, PANEL)), range(len(frames)))
        for index, (mesh, picture) in enumerate(tracked(read, "Drawing the preview", len(frames), progress)):
            turns = facing(meshes.placements[index][1].centre).T, orbit(90, 8)
            yield frames.times[index], np.hstack([picture, *(paint(mesh.transformed(turn, away)) for turn in turns)])

    with painter(PREVIEW_CAMERA) as paint:
        write_video(path, pictures())
