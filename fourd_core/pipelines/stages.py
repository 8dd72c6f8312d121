"""The stages of `generate` that are kept in `work/`. Each is skipped when it has been done with the same settings."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.errors import InputError
from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop, Mask
from fourd_core.geometry.mesh import Mesh
from fourd_core.joints.estimator import JointEstimate, JointEstimator
from fourd_core.joints.storage import has_joint_head
from fourd_core.joints.upright import upright_rolls
from fourd_core.masks.segmentation import find_masks
from fourd_core.messages import naming_settings
from fourd_core.progress import Progress, with_progress
from fourd_core.render.vertex_colors import project_colors
from fourd_core.runs.joints import JointStore
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.stores import CropStore, MaskStore, MeshStore, ScaleChangeStore
from fourd_core.runtime.devices import choose_device, one_torch_thread
from fourd_core.runtime.hashing import fingerprint
from fourd_core.runtime.threads import thread_map
from fourd_core.settings import GenerateSettings
from fourd_core.swit.backbone import Backbone, Latents, PixelAligned, Shape
from fourd_core.swit.sampling import SamplingConfig, SamplingResources, sample
from fourd_core.trajectory.optimiser import OptimiserConfig, fit_poses
from fourd_core.trajectory.scale_change import is_truncated, log_scale_change

ENCODE_BATCH_SIZE = 16
MIN_MASK_AREA = 16
"""In pixels. A smaller mask counts as empty."""
OUTLINING = "Outlining the subject"
MAKING_SHAPES = "Making shapes"
MAKING_SINGLE_SHAPES = "Making shapes frame by frame"
"""Names of progress stages."""


def read_clip(folder: OutputFolder, source: Path, settings: GenerateSettings, progress: Progress) -> FrameStore:
    selection = FrameSelection(settings.start, settings.end, settings.fps, settings.max_frames, settings.slow_motion)

    def make(path: Path) -> None:
        warnings: list[str] = []
        frames = read_frames(source, selection, warnings.append)
        FrameStore(path).write(with_progress(frames, "Reading frames", None, progress), warnings)

    return FrameStore(folder.stage("frames", [fingerprint(source), asdict(selection)], make, version=3))


def find_subject(
    folder: OutputFolder, source: Path, frames: FrameStore, settings: GenerateSettings, progress: Progress
) -> MaskStore:
    def outlined(masks: Iterable[tuple[int, Mask]]) -> Iterator[tuple[int, Mask]]:
        done: set[int] = set()
        progress(OUTLINING, 0, len(frames))
        for index, mask in masks:
            yield index, mask & (mask.sum() >= MIN_MASK_AREA)
            done.add(index)
            progress(OUTLINING, len(done), len(frames))

    def make(path: Path) -> None:
        found = find_masks(frames, settings, progress)
        MaskStore(path).write(outlined(found.masks), found.method, found.find_others)
        if MaskStore(path).present:
            return
        if found.method == "given":
            raise InputError(f"Every mask in {settings.masks} is empty, so {source} has no subject.")
        raise InputError(f"No subject was found in {source}; point to it if there is one.")

    prompts = [fingerprint(settings.masks), fingerprint(settings.key_masks), settings.point, settings.segmenter]
    return MaskStore(folder.stage("masks", [frames.folder.name, *prompts], make, version=6))


def measure_scale_change(
    folder: OutputFolder, frames: FrameStore, masks: MaskStore, progress: Progress
) -> ScaleChangeStore:
    def make(path: Path) -> None:
        truncated = {index for index in masks.truncated if is_truncated(masks.mask(index))}
        untruncated = [index not in truncated for index in range(len(frames))]

        def change(index: int) -> float:
            if index == 0 or all(untruncated[index - 1 : index + 1]) or not all(masks.areas[index - 1 : index + 1]):
                return 0.0
            return log_scale_change(frames.image(index - 1), masks.mask(index - 1), frames.image(index))

        indices = with_progress(range(len(frames)), "Following the subject's size", len(frames), progress)
        ScaleChangeStore(path).write((untruncated[index], change(index)) for index in indices)

    return ScaleChangeStore(folder.stage("growth", [masks.folder.name], make))


def encode_crops(
    folder: OutputFolder,
    frames: FrameStore,
    masks: MaskStore,
    backbone: Backbone[Any],
    settings: GenerateSettings,
    progress: Progress,
    mirrored: bool = False,
) -> CropStore:
    camera, present = Camera.from_fov(*frames.size, settings.fov), masks.present

    def encoded(store: CropStore) -> Iterator[None]:
        crop_frame = _cropper(frames, masks, backbone, camera, settings.coarse, progress)
        for start in range(0, len(present), ENCODE_BATCH_SIZE):
            indices = present[start : start + ENCODE_BATCH_SIZE]
            crops = list(thread_map(crop_frame, indices))
            crops = [crop.mirrored() for crop in crops] if mirrored else crops
            yield from map(store.write, indices, crops, backbone.encode_images(crops))

    def make(path: Path) -> object:
        return list(with_progress(encoded(CropStore(path)), "Reading image features", len(present), progress))

    key = [masks.folder.name, backbone.name, backbone.digest, camera.focal, settings.dtype]
    return CropStore(folder.stage("mirror" if mirrored else "crops", key, make))


def _cropper(
    frames: FrameStore, masks: MaskStore, backbone: Backbone[Any], camera: Camera, coarse: bool, progress: Progress
) -> Callable[[int], Crop]:
    """Crops a frame, by its index. A person is stood upright, for a backbone that was trained so."""
    if not (has_joint_head(backbone) and backbone.upright_people):
        return lambda index: backbone.crop(frames.image(index), masks.mask(index), camera)
    estimator, present = JointEstimator(backbone, window_frames=1), masks.present

    def crop(index: int, roll: float) -> Crop:
        return estimator.backbone.crop(frames.image(index), masks.mask(index), camera, roll)

    def read(position: int, roll: float) -> JointEstimate:
        progress("Finding which way is up", position, len(present))
        return estimator.read(crop(present[position], roll))

    rolls = dict(zip(present, upright_rolls(read, np.array(frames.times)[present], coarse), strict=True))
    return lambda index: crop(index, rolls[index])


def make_shapes(
    folder: OutputFolder,
    masks: MaskStore,
    crops: CropStore,
    backbone: Backbone[Any],
    sampling: SamplingConfig,
    settings: GenerateSettings,
    progress: Progress,
    joints: JointStore | None = None,
) -> MeshStore:
    """`joints` that were found with the same weights and window spare the first step."""
    present, done = masks.present, count(1)
    conditions = crops.conditions(present, backbone.condition_type, backbone.device)
    stage = MAKING_SHAPES if sampling.window.frames > 1 else MAKING_SINGLE_SHAPES

    def advance() -> None:
        """Called for each frame once a step and once for meshing. Progress is reported in whole frames."""
        progress(stage, next(done) // (sampling.steps + 1), len(present))

    def shapes(resources: SamplingResources) -> Iterator[tuple[int, Mesh, float]]:
        def decode(frame: tuple[int, Latents]) -> tuple[int, Shape, Mesh] | None:
            crop = crops.crop(index := present[frame[0]])
            shape = backbone.decode(frame[1], crop, conditions[frame[0]], previous, **sampling.decode_options)
            return (index, shape, project_colors(shape.mesh, crop).transformed(crop.rotation)) if shape else None

        # A small network gains little from a second core, so it keeps to one while the others make its meshes.
        small = isinstance(backbone, PixelAligned)
        previous: Shape | None = None
        with one_torch_thread() if small else nullcontext():
            for decoded in (thread_map if small else map)(
                decode, enumerate(sample(backbone, conditions, sampling, resources))
            ):
                if decoded:
                    index, previous, mesh = decoded
                    yield index, mesh, previous.size
                advance()
        if previous is None:
            advice = "try another {seed}", "set {dtype} to float32", "try another {backbone}"
            raise InputError(naming_settings("{} made no surface in any frame.", backbone.label, advice=advice))

    def make(path: Path) -> None:
        predictions = joints.predictions(present) if joints else None
        made = shapes(SamplingResources(path, settings.key_cache * 1e9, advance, predictions))
        if backbone.view_aligned:
            return MeshStore(path).write(made)
        with tempfile.TemporaryDirectory(dir=path) as scratch:
            unaligned = MeshStore(Path(scratch))
            unaligned.write(made)
            aligned = _fit_to_masks(unaligned, masks, settings)
            return MeshStore(path).write(with_progress(aligned, "Aligning the shapes", len(unaligned.frames), progress))

    adapters = [adapter.weights().digest for adapter in sampling.adapters]
    quality = [settings.preset, settings.tokens, settings.resolution, sampling.decode_options]
    key = [crops.folder.name, adapters, quality, asdict(replace(sampling, adapters=()))]
    return MeshStore(folder.stage("shapes", key, make))


def _fit_to_masks(raw: MeshStore, masks: MaskStore, settings: GenerateSettings) -> Iterator[tuple[int, Mesh, float]]:
    """Raw meshes rotated and scaled to fit their masks, and put back at a distance of 1."""
    frames, centres, sizes = raw.frames.tolist(), raw.bounds.mean(axis=1), raw.sizes
    height, width = masks.mask(0).shape
    camera = Camera.from_fov(width, height, settings.fov)

    def mesh_and_mask(position: int) -> tuple[Mesh, Mask]:
        frame = frames[position]
        return raw.mesh(frame).transformed(translation=-centres[position]), masks.mask(frame)

    config = OptimiserConfig(rotations=True, device=choose_device(settings.device))
    for position, (translation, rotation) in enumerate(fit_poses(mesh_and_mask, frames, camera, config)):
        scale = 1 / float(np.linalg.norm(translation))
        mesh = mesh_and_mask(position)[0].transformed(rotation * scale, translation * scale)
        yield frames[position], mesh, sizes[position] * scale
