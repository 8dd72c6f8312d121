"""A fine-tune's inputs, opened and checked before anything slow starts."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from fourd_core.animation.retargeting.named_joints import find_named_joints
from fourd_core.errors import InputError, reading
from fourd_core.finetuning.named_rigs import NamedJoints
from fourd_core.formats.clips import probe_clip
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.gltf_reader import MALFORMED, choose_animation, read_character_file
from fourd_core.formats.images import IMAGE_SUFFIXES
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.sequences import AnimatedMeshSequence, is_glb, list_entries, open_sequence
from fourd_core.geometry.mesh import Mesh
from fourd_core.pipelines.stages import read_clip
from fourd_core.progress import Progress, with_progress
from fourd_core.runs.output import OutputFolder
from fourd_core.runtime.hashing import fingerprint
from fourd_core.settings import FinetuneSettings, GenerateSettings
from fourd_core.skeleton.character import REST, Character
from fourd_core.synthetic.motion.augmentation import AnimationSampler

log = logging.getLogger(__name__)

CHARACTERS_IN_MEMORY = 100


@dataclass(frozen=True)
class RiggedInput:
    path: Path
    sampler: Callable[[], AnimationSampler]
    """Reads the file again if the character is no longer in memory."""
    named_joints: NamedJoints | None = None
    """Those of its own skeleton, if we know their names."""
    may_rig: bool = True
    """Named rigs stay in memory, so a set that is too large for that gets none. It has variety of its own."""


@dataclass(frozen=True)
class VideoInput:
    path: Path
    settings: GenerateSettings
    truth: Sequence[Mesh] | None = None
    """One mesh for each frame that the settings select."""
    truth_key: object = None
    """A cache key for `truth`."""


FinetuneInput = RiggedInput | VideoInput


def expand_folders(inputs: str | Path | Sequence[str | Path]) -> list[Path]:
    """Replace each folder by the GLBs in it, unless it holds more images than GLBs and so is a clip's frames."""

    def expand(path: Path) -> list[Path]:
        files = list_entries(path) if path.is_dir() else []
        glbs, images = list(filter(is_glb, files)), [f for f in files if f.suffix.lower() in IMAGE_SUFFIXES]
        return glbs if glbs and len(images) <= len(glbs) else [path]

    return [path for given in ([inputs] if isinstance(inputs, str | Path) else inputs) for path in expand(Path(given))]


def open_inputs(
    paths: Sequence[Path], settings: FinetuneSettings, folder: OutputFolder, progress: Progress
) -> list[FinetuneInput]:
    glbs, clips = [path for path in paths if is_glb(path)], [path for path in paths if not is_glb(path)]
    if not paths:
        raise InputError("Give at least one clip or GLB to learn from.")
    for name in ("meshes", "masks"):
        if (count := len(getattr(settings, name))) not in (0, len(clips)):
            raise InputError(f"Give --{name} once for each video: that is {len(clips)} times here, not {count}.")

    read, rigged = lru_cache(CHARACTERS_IN_MEMORY)(lambda path: read_subject(path, settings.animation)), []
    for path in with_progress(glbs, "Reading characters", len(glbs), progress):
        sampler, named_joints = read(path)
        log.info("Learning from %s: %s.", path, ", ".join(f"'{each.name}'" for each in sampler.animations))
        may_rig = len(glbs) <= CHARACTERS_IN_MEMORY
        rigged.append(RiggedInput(path, partial(lambda path: read(path)[0], path), named_joints, may_rig))
    return [*rigged, *_open_videos(clips, settings, folder, progress)]


def read_subject(path: Path, names: Sequence[str]) -> tuple[AnimationSampler, NamedJoints | None]:
    """A GLB with no animation gives its rest pose."""
    file = read_character_file(path)
    with reading(path, "a character", *MALFORMED):
        named_joints = find_named_joints(file)
    if names or file.character.animations:
        return select_animations(file.character, names, path), named_joints
    if not (sampler := AnimationSampler(file.character, (REST,))).size > 0:
        raise InputError(f"{path} has no surface: all its triangles are scaled to nothing.")
    return sampler, named_joints


def select_animations(character: Character, names: Sequence[str], path: Path) -> AnimationSampler:
    """The animations that `names` pick, or without any, all of them."""
    chosen = {id(found): found for name in names or [""] for found in [choose_animation(character, name, path)]}
    sampler = AnimationSampler(character, tuple(chosen.values()) if names else character.animations)
    if not sampler.size > 0:
        raise InputError(f"{path} has no surface in its animation '{sampler.animations[0].name}'.")
    return sampler


def _open_videos(
    clips: Sequence[Path], settings: FinetuneSettings, folder: OutputFolder, progress: Progress
) -> Iterator[VideoInput]:
    for index, path in enumerate(clips):
        clip_settings = replace(settings.for_clips(), masks=settings.masks[index] if settings.masks else None)
        frames, truth, key = read_clip(folder, path, clip_settings, progress), None, None
        if settings.meshes:
            given, animation = settings.meshes[index], next(iter(settings.animation), None)
            truth = _match_to_frames(open_sequence(given, animation), given, frames, path, settings.fps)
            key = [fingerprint(given), animation]
        yield VideoInput(path, clip_settings, truth, key)


def _match_to_frames(
    truth: Sequence[Mesh], name: Path, frames: FrameStore, clip: Path, fps: float | None
) -> Sequence[Mesh]:
    """One true mesh for each selected frame. `truth` may have one for every frame of the clip, or only for those.

    An animation with another number of keys is sampled at the frames' times, if it lasts as long as the clip.
    """
    length, sources = probe_clip(clip, fps), frames.source_indices
    total = round(length.seconds * length.fps)
    if len(truth) in (total, len(frames)):
        kept = sources if len(truth) == total else list(range(len(frames)))
        if isinstance(truth, AnimatedMeshSequence):
            return replace(truth, times=truth.times[kept])
        return LazySequence(truth.__getitem__, kept)
    if not isinstance(truth, AnimatedMeshSequence):
        raise InputError(f"{name} has {len(truth)} meshes but {clip} has {total} frames.")
    if abs(np.ptp(truth.times) - length.seconds) > 1.5 / length.fps:
        raise InputError(f"{name} lasts {np.ptp(truth.times):.2f} s but {clip} lasts {length.seconds:.2f} s.")
    return replace(truth, times=truth.times[0] + np.array(sources) / length.fps)
