from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from fourd_core.animation.retargeting.named_joints import find_named_joints
from fourd_core.animation.retargeting.skeleton_map import map_skeleton
from fourd_core.formats.gltf_reader import read_character, read_character_file
from fourd_core.pipelines.characters import open_character
from fourd_core.pipelines.export import write_export
from fourd_core.progress import silent
from fourd_core.skeleton.body_plans import HUMAN
from tests.animation.retargeting.armatures import (
    Bone,
    auto_rig_pro,
    daz,
    mixamo,
    renamed,
    rigify,
    rigify_bones,
    save_armatures,
    valve,
)
from tests.characters import walker
from tests.clips import ball

SHIRT = [bone for bone in mixamo() if not any(word in bone.name for word in ("Leg", "Foot", "Toe", "Hand", "Head"))]
ARMATURES = {
    "rigify": [rigify(deform_bones_only=False)],
    "rigify's deform bones": [rigify(deform_bones_only=True)],
    "rigify, flattened": [[replace(bone, parent=None) for bone in rigify(deform_bones_only=True)]],
    "rigify's metarig": [rigify_bones()],
    "rigify beside its metarig": [rigify_bones(deforms=False)[:-1] + rigify(deform_bones_only=True)],
    "valve": [valve()],
    "daz": [daz()],
    "daz, in lower case": [renamed(daz(), str.lower)],
    "auto-rig pro for games": [auto_rig_pro(game_export=True)],
    "auto-rig pro": [auto_rig_pro(game_export=False)],
    "a prefix": [renamed(mixamo(), "Knight_{}".format)],
    "a prefix with a limb and sides in it": [renamed(mixamo(), "ArmoredLegionary_{}".format)],
    "capitals with no breaks": [renamed(mixamo(), lambda name: f"ORC{name.upper()}JNT")],
    "a second copy": [mixamo(), mixamo()],
    "a shirt first": [SHIRT, mixamo()],
    "a shirt a little off": [mixamo(), [replace(bone, offset=(0, 0.01, 0.02)) for bone in SHIRT]],
    "a shirt with other names": [rigify(deform_bones_only=False), renamed(SHIRT, "shirt_{}".format)],
    "hair on its own": [mixamo(), [Bone("bun", None, "Head", 0.5, (0, 0, -0.1))]],
}


@pytest.fixture(scope="module")
def source():
    """Every joint turns, so a bone that moves with the wrong one shows."""
    asset = walker(0.2, turn=1.0)
    turns = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.2, (len(HUMAN.joints), 3)))
    rotations = np.array([(Rotation.from_quat(frame) * turns).as_quat() for frame in asset.motion.rotations])
    return replace(asset, motion=replace(asset.motion, rotations=rotations))


def played(tmp_path, source):
    """The character, and the last frame's vertices in the file that is written."""
    character = open_character(tmp_path / "a.glb", source, "cpu", silent)
    write_export(tmp_path / "played.glb", character.asset, character)
    result = read_character(tmp_path / "played.glb")
    return character, result.pose(result.animations[0], 0.2).vertices


@pytest.mark.parametrize("name", ARMATURES)
def test_every_bone_that_deforms_moves_with_its_joint(tmp_path, source, name):
    expected = replace(save_armatures(tmp_path / "a.glb", *ARMATURES[name]), motion=source.motion).pose(2).vertices
    character, vertices = played(tmp_path, source)
    assert character.warnings == ()
    assert_allclose(vertices, expected, atol=2e-3)
    assert_allclose(character.asset.pose(2).vertices, expected, atol=2e-3)


def test_what_stays_behind_is_named_and_is_not_dragged_along_in_other_formats(tmp_path, source):
    bystander = [replace(bone, offset=(1.0, 0, 0)) for bone in mixamo()[:-1]]
    save_armatures(tmp_path / "a.glb", mixamo(), bystander, props=[("Lamp", ball(0.2, (0, -0.2, 0), 0))])
    saved, body = read_character(tmp_path / "a.glb").pose().vertices, 12 * len(mixamo())
    character, vertices = played(tmp_path, source)
    assert character.warnings == (
        "In a.glb, no bone that plays the motion moves 'mesh 1' or 'Lamp', which will stay behind.",
    )
    assert_allclose(vertices[body:], saved[body:], atol=1e-5)
    assert_allclose(character.asset.pose(2).vertices, vertices[:body], atol=1e-4)
    assert character.asset.mesh.bounds[0, 1] == pytest.approx(0, abs=1e-5)


def test_a_pedestal_that_is_skinned_to_the_root_stays_and_the_body_walks_on_the_floor(tmp_path, source):
    bones = [Bone("ground", None, "Hips", offset=(0, -1.1, 0)), *mixamo()]
    bones[1] = replace(bones[1], parent="ground")
    expected = replace(save_armatures(tmp_path / "a.glb", bones), motion=source.motion).pose(2).vertices
    character, vertices = played(tmp_path, source)
    assert "part of 'mesh 0'" in character.warnings[0]
    assert_allclose(vertices[12:], expected[12:], atol=2e-3)


def test_a_stray_weight_on_the_root_does_not_hold_a_heel_back(tmp_path, source):
    bones = [Bone("root", None, "Hips", offset=(0, -0.9, 0), deforms=False), *mixamo()]
    bones[1] = replace(bones[1], parent="root")
    save_armatures(tmp_path / "a.glb", bones)
    character = (file := read_character_file(tmp_path / "a.glb")).character
    lowest = character.pose().vertices[:, 1].argmin()
    character.parts[0].skin.weights[lowest] = 0.9, 0.1, 0, 0
    assert not map_skeleton(character, *find_named_joints(file), source).left_behind[0].any()


def test_bones_that_move_nothing_are_no_skeleton(tmp_path):
    unbound = [replace(bone, deforms=False) for bone in mixamo()]
    save_armatures(tmp_path / "a.glb", [Bone("statue", None, "Hips"), *unbound])
    assert find_named_joints(read_character_file(tmp_path / "a.glb")) is None
