"""The character that an export plays its motion on: the user's own, or one that is generated from a frame."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from fourd_core.animation.retargeting.display_base import find_display_base
from fourd_core.animation.retargeting.named_joints import find_named_joints
from fourd_core.animation.retargeting.neutral_pose import joint_points, on_all_fours
from fourd_core.animation.retargeting.skeleton_map import SkeletonMap, map_skeleton
from fourd_core.animation.retargeting.skin_weights import bind
from fourd_core.animation.retargeting.transfer import retarget
from fourd_core.animation.retargeting.triangulation import JointViews, triangulate, view_joints
from fourd_core.backbones.compact.spec import load_compact
from fourd_core.errors import InputError, reading
from fourd_core.formats.gltf_editor import write_with_skin, write_without_faces
from fourd_core.formats.gltf_reader import MALFORMED, CharacterFile, read_character_file
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.meshes import read_mesh
from fourd_core.formats.output_layout import frame_path
from fourd_core.joints.estimator import JointEstimator
from fourd_core.pipelines.generate import generate
from fourd_core.pipelines.rig import observed_clip
from fourd_core.progress import Progress
from fourd_core.rigging.template import choose_keyframe
from fourd_core.runs.run import Run
from fourd_core.settings import GenerateSettings
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import DESCRIPTIONS, GENERIC, HUMAN, QUADRUPED, BodyPlan
from fourd_core.skeleton.character import Character
from fourd_core.skeleton.skinning import strongest_influences

MIN_CHARACTER_PROBABILITY = 0.25
"""The network is unsure of stylised characters, so the clip's body plan need not be its first choice."""
MIN_CONFIDENCE = 0.6
MAX_NAMES = 4
"""Of meshes, in one warning."""


@dataclass(frozen=True)
class Retargeted:
    file: CharacterFile
    """The user's; or a rigged copy, if it had no skeleton that we know."""
    skeleton: SkeletonMap
    asset: RiggedAsset
    """Playing the whole clip as it travels over y = 0, in the file's unit. Its feet are not yet planted."""
    warnings: tuple[str, ...]


def onto_character(run: Run, path: Path, device: str, progress: Progress) -> Retargeted:
    _require_named_rig(run)
    return open_character(path, run.travelling, device, progress)


def onto_generated_mesh(run: Run, backbone: str, device: str, progress: Progress) -> Retargeted:
    """On the one mesh that `backbone` makes from the frame whose limbs are best separated."""
    _require_named_rig(run)
    fov, seed = run.report.settings.fov, run.report.settings.seed
    clip = observed_clip(run.frames, run.masks, run.meshes, fov)
    frames = clip.meshed_frames
    whole = np.flatnonzero(~np.isin(frames, clip.truncated)).tolist()
    frame = int(frames[choose_keyframe(clip.observations, whole or range(len(frames)), progress)])
    with tempfile.TemporaryDirectory() as scratch:
        picture, output, file = (Path(scratch, name) for name in (f"frame {frame}.png", "output", f"frame {frame}.glb"))
        Image.fromarray(np.dstack([run.frames.image(frame), run.masks.mask(frame) * np.uint8(255)])).save(picture)
        options = {"backbone": backbone, "device": device, "fov": fov, "seed": seed, "window": 1}
        generate(picture, output, progress=progress, skeleton="generic", rig=False, trajectory=False, **options)
        mesh = read_mesh(frame_path(output / "meshes", 0, ".ply"))
        scale = run.world.scale * np.ptp(run.meshes[frame].bounds[:, 1]) / np.ptp(mesh.bounds[:, 1])
        write_flip_book(file, [mesh.transformed(run.world.camera.rotations[frame] * scale)], [0])
        return open_character(file, run.travelling, device, progress, check_plan=False)


def open_character(
    path: Path, source: RiggedAsset, device: str, progress: Progress, check_plan: bool = True
) -> Retargeted:
    """Playing `source`'s motion. Without a skeleton that we know, it is rigged first."""
    progress("Reading the character", 0, None)
    file, plan, warnings = read_character_file(path), source.plan, list[str]()
    assert plan is not None
    with reading(path, "a character", *MALFORMED):
        if not file.character.pose().area() > 0:
            raise InputError(f"{path} has no surface: all its triangles are scaled to nothing.")
        named = find_named_joints(file)
    found = named[0] if named else plan
    if named and found is HUMAN and on_all_fours(joint_points(file.character.nodes, named[1])):
        found, named = QUADRUPED, None
    if found is not plan:
        raise _wrong_plan(path, found.name, plan)
    if named is None:
        if any(part.skin for part in file.character.parts):
            warnings.append(f"The bone names in {path.name} are unknown, so its skeleton and animations are replaced.")
        if (base := find_display_base(file.character.pose())).any():
            warnings.append(f"The figure in {path.name} stands on a base, which is left out.")
            file = _edited(file, write_without_faces, base)
        views = _view(file, device, progress)
        probabilities = views.plan_probabilities
        if check_plan and probabilities[plan.name] < MIN_CHARACTER_PROBABILITY:
            raise _wrong_plan(path, max(probabilities, key=probabilities.__getitem__), plan)
        if views.confidences[:, plan.rows].mean() < MIN_CONFIDENCE:
            warnings.append(f"The joints of {path.name} are uncertain, so it may bend badly.")
        progress("Skinning the character", 0, None)
        joints = triangulate(views, plan)
        skin = strongest_influences(bind(file.character.pose(), plan, joints))
        file = _edited(file, write_with_skin, plan, joints, *skin)
        named = find_named_joints(file)
        assert named is not None
    with reading(path, "a character", *MALFORMED):
        skeleton = map_skeleton(file.character, *named, source)
        if parts := _left_behind(file.character, skeleton):
            warnings.append(f"In {path.name}, no bone that plays the motion moves {parts}, which will stay behind.")
        return Retargeted(file, skeleton, retarget(source, file.character, skeleton), tuple(warnings))


def _require_named_rig(run: Run) -> None:
    if run.asset.plan is None:
        raise InputError(
            f"{run.folder.path} has a generic rig, whose motion fits no other character: "
            "if it shows a person or a quadruped, run `fourd rig` with --skeleton human or quadruped."
        )


def _view(file: CharacterFile, device: str, progress: Progress) -> JointViews:
    backbone = load_compact(None, GenerateSettings(device=device), progress)
    return view_joints(file.character.pose(), JointEstimator(backbone, window_frames=1), progress)


def _edited(file: CharacterFile, write: Callable[..., None], *arguments: object) -> CharacterFile:
    with tempfile.TemporaryDirectory() as scratch, reading(file.path, "a character", *MALFORMED):
        write(copy := Path(scratch, "copy.glb"), file, *arguments)
        return replace(read_character_file(copy), path=file.path)


def _left_behind(character: Character, skeleton: SkeletonMap) -> str:
    """The names of the meshes that do not come along whole; or nothing."""
    masks = defaultdict(list)
    shown = character.shown_parts(skeleton.nodes.world_transforms())
    for part, behind in zip(shown, skeleton.left_behind, strict=True):
        masks[character.nodes.names[part.node] or "unnamed"].append(behind)
    shares = {name: np.concatenate(each).mean() for name, each in masks.items()}
    names = [f"{'part of ' * int(share < 1)}'{name}'" for name, share in shares.items() if share]
    return " or ".join(names[:MAX_NAMES] + [f"{len(names) - MAX_NAMES} more"] * (len(names) > MAX_NAMES))


def _wrong_plan(path: Path, found: str, plan: BodyPlan) -> InputError:
    advice = ": give one that stands alone, with +Y up" * (found == GENERIC)
    return InputError(
        f"{path} looks like {DESCRIPTIONS[found]}, and the clip's motion is that of {DESCRIPTIONS[plan.name]}{advice}."
    )
