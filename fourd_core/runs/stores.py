"""What the stages keep in `work/`, one file a frame, so that any frame can be read without the others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import torch
from safetensors import torch as torch_files

from fourd_core.formats.images import write_mask
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.output_layout import frame_path
from fourd_core.formats.stage_store import StageStore, from_index
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop, Mask
from fourd_core.geometry.mesh import Mesh, Texture
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.skeleton.body_plans import BODY_PLANS
from fourd_core.trajectory.background import Background

FindOthers = Callable[[Mask], list[tuple[int, int]]]


class MaskStore(StageStore):
    method: str = from_index("method")
    areas: list[int] = from_index("areas")
    """In pixels."""
    truncated: list[int] = from_index("cut_off")
    """The frames whose subject touches the picture's edge."""
    other_subjects: tuple[tuple[int, int], ...] = from_index("others", lambda points: tuple(map(tuple, points)))
    """A pixel on each in the first frame."""

    def write(self, masks: Iterable[tuple[int, Mask]], method: str, find_others: FindOthers = lambda mask: []) -> None:
        """`masks` may come in any order, and a frame's last counts. `find_others` is given the first frame's."""
        areas, at_edge = {}, {}
        for index, mask in masks:
            write_mask(frame_path(self.folder, index, ".png"), mask)
            areas[index] = int(np.count_nonzero(mask))
            at_edge[index] = mask[[0, -1]].any() or mask[:, [0, -1]].any()
        in_order, others = [areas[index] for index in sorted(areas)], find_others(self.mask(0))
        self._write_index(method=method, areas=in_order, cut_off=sorted(filter(at_edge.get, at_edge)), others=others)

    @property
    def present(self) -> list[int]:
        """The frames that have a subject."""
        return [index for index, area in enumerate(self.areas) if area]

    def mask(self, index: int) -> Mask:
        return self._pixels(index, ".png") > 127


class CropStore(StageStore):
    """Crops, and the backbone's condition for each."""

    def write(self, index: int, crop: Crop, condition: Any) -> None:
        self._write_arrays(f"{index:05d}.crop", asdict(crop))
        tensors = {field.name: getattr(condition, field.name).contiguous() for field in fields(condition)}
        torch_files.save_file(tensors, frame_path(self.folder, index, ".condition"))

    def crop(self, index: int) -> Crop:
        arrays = self._arrays(f"{index:05d}.crop")
        return Crop(arrays["image"], arrays["alpha"], arrays["rotation"], arrays["tan_half_fov"].item())

    def conditions(self, frames: Sequence[int], condition_type: type, device: torch.device | str) -> Sequence[Any]:
        def read(index: int) -> Any:
            tensors = torch_files.load(frame_path(self.folder, index, ".condition").read_bytes())
            return condition_type(**{key: tensor.to(device) for key, tensor in tensors.items()})

        return LazySequence(read, frames)


class MeshStore(StageStore):
    """Raw meshes in the camera's axes, each at a distance of 1, with the subject's predicted size there."""

    frames: np.ndarray = from_index("frames", np.array)
    lengths: np.ndarray = from_index("lengths", np.array)
    """For each frame: the predicted size, the roots of the area and the volume, and the height."""
    bounds: np.ndarray = from_index("bounds", np.array)

    def write(self, shapes: Iterable[tuple[int, Mesh, float]]) -> None:
        frames, lengths, bounds = [], [], []
        for index, mesh, size in shapes:
            colors = (mesh.colors_or_clay() * 255).round().astype(np.uint8)
            self._write_arrays(f"{index:05d}.mesh", {"vertices": mesh.vertices, "faces": mesh.faces, "colors": colors})
            frames.append(index)
            lengths.append(
                [size, mesh.area() ** (1 / 2), abs(mesh.volume()) ** (1 / 3), float(np.ptp(mesh.bounds[:, 1]))]
            )
            bounds.append(mesh.bounds.tolist())
        self._write_index(frames=frames, lengths=lengths, bounds=bounds)

    @property
    def sizes(self) -> np.ndarray:
        return self.lengths[:, 0]

    def mesh(self, index: int) -> Mesh:
        arrays = self._arrays(f"{index:05d}.mesh")
        return Mesh(arrays["vertices"], arrays["faces"], arrays["colors"] / np.float32(255))


class ScaleChangeStore(StageStore):
    """Which frames show the whole subject, and the change in its apparent size over those that do not."""

    untruncated: np.ndarray = from_index("whole", np.array)
    log_scale: np.ndarray = from_index("growth", np.array)
    """The cumulative change, as a logarithm."""

    def write(self, steps: Iterable[tuple[bool, float]]) -> None:
        untruncated, changes = zip(*steps, strict=True)
        self._write_index(whole=untruncated, growth=np.cumsum(changes).tolist())


class TrajectoryStore(StageStore):
    """A position for each frame that has a raw mesh, and what is known of the camera."""

    positions: np.ndarray = from_index("positions", np.array)
    camera: Camera = from_index("camera", lambda values: Camera(**values))
    fov_source: str = from_index("source")
    camera_moves: bool | None = from_index("moves")

    def write(self, positions: np.ndarray, camera: Camera, fov_source: str, camera_moves: bool | None) -> None:
        self._write_index(positions=positions.tolist(), camera=asdict(camera), source=fov_source, moves=camera_moves)


class BackgroundStore(StageStore):
    """What the clip's background says of the camera. It shares the path's folder."""

    def write(self, background: Background) -> None:
        self._write_arrays("background.safetensors", asdict(background))

    def read(self) -> Background:
        return Background(**self._arrays("background.safetensors"))


class AssetStore(StageStore):
    """The rigged asset, and the measures of its fit."""

    def write(self, asset: RiggedAsset, summary: dict[str, Any]) -> None:
        mesh, (texture,) = asset.mesh, asset.mesh.textures
        arrays = {name: getattr(asset, name) for name in ("parents", "joints", "influences", "weights")}
        arrays |= {"vertices": mesh.vertices, "faces": mesh.faces, "image": texture.image, "uv": texture.uv}
        self._write_arrays("asset.safetensors", arrays | asdict(asset.motion))
        self._write_index(**summary)

    def asset(self) -> RiggedAsset:
        arrays = self._arrays("asset.safetensors")
        motion = JointAnimation(*(arrays.pop(field.name) for field in fields(JointAnimation)))
        mesh = Mesh(arrays.pop("vertices"), arrays.pop("faces")).textured(
            Texture(arrays.pop("image"), arrays.pop("uv"))
        )
        return RiggedAsset(mesh, motion=motion, plan=BODY_PLANS.get(self.index.get("skeleton")), **arrays)
