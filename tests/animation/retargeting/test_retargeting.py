import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourd_core import InputError
from fourd_core.animation.retargeting.named_joints import find_named_joints
from fourd_core.formats.gltf_reader import read_character_file
from fourd_core.geometry.mesh import normalise
from fourd_core.pipelines.characters import open_character
from fourd_core.pipelines.export import write_export
from fourd_core.progress import silent
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED
from tests.characters import positions, save_rigged, walker

TRUNK, LIMBS = HUMAN.joints[:6], ("Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot", "ToeBase")


def naming(trunk, limbs, left, right, centre="{}"):
    names = dict(zip(TRUNK, map(centre.format, trunk.split()), strict=True))
    for side, pattern in (("Left", left), ("Right", right)):
        names |= {side + joint: pattern.format(name) for joint, name in zip(LIMBS, limbs.split(), strict=True)}
    return names


NAMES = {
    "mixamo": naming(" ".join(TRUNK), " ".join(LIMBS), "mixamorig:Left{}", "mixamorig:Right{}", "mixamorig:{}"),
    "sketchfab": naming(" ".join(TRUNK), " ".join(LIMBS), "Left{}_08", "Right{}_21", "{}_01"),
    "vrm": naming(
        "hips spine chest upperChest neck head",
        "Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot Toes", "left{}", "right{}",
    ),
    "vroid": naming(
        "Hips Spine Chest UpperChest Neck Head",
        "Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot ToeBase", "J_Bip_L_{}", "J_Bip_R_{}", "J_Bip_C_{}",
    ),
    "unreal": naming(
        "pelvis spine_01 spine_02 spine_03 neck_01 head", "clavicle upperarm lowerarm hand thigh calf foot ball",
        "{}_l", "{}_r",
    ),
    "biped": naming(
        "Pelvis Spine Spine1 Spine2 Neck Head", "Clavicle UpperArm Forearm Hand Thigh Calf Foot Toe0",
        "Bip01 L {}", "Bip01 R {}", "Bip01 {}",
    ),
    "smpl": naming(
        "pelvis spine1 spine2 spine3 neck head", "collar shoulder elbow wrist hip knee ankle foot",
        "left_{}", "right_{}",
    ),
}  # fmt: skip
A_POSE = {"LeftArm": (0, 0, -0.8), "RightArm": (0, 0, 0.8), "LeftForeArm": (0, -0.3, 0), "RightForeArm": (0, 0.3, 0)}
HANDS_UP = {"LeftArm": (-1.5, 0, 0), "RightArm": (-1.5, 0, 0), "LeftForeArm": (0, -1.5, 0), "RightForeArm": (0, 1.5, 0)}
RUNNING = {"LeftUpLeg": (-0.9, 0, 0), "RightLeg": (1.4, 0, 0), "Spine1": (0.3, 0.4, 0), "Head": (0, 0.6, 0)}


def armature(scale=1.0, rotation=(0, 0, 0), translation=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(rotation).as_matrix() * scale, translation
    return matrix


def play(path, source, tmp_path):
    """The character's file with the motion added."""
    character = open_character(path, source, "cpu", silent)
    write_export(tmp_path / "played.glb", character.asset, character)
    return read_character_file(tmp_path / "played.glb")


@pytest.mark.parametrize(
    ("names", "options", "scale"),
    [
        ("mixamo", {"armature": armature(0.01, (np.pi / 2, 0, 0))}, 0.01),
        ("sketchfab", {"armature": armature(40, (0, 1, 0), (300, -90, 5))}, 40),
        ("vrm", {"armature": armature(rotation=(0, np.pi, 0))}, 1),
        ("vroid", {"pose": HANDS_UP}, 1),
        ("unreal", {"pose": A_POSE}, 1),
        ("biped", {"pose": RUNNING, "bound_posed": False}, 1),
        ("smpl", {}, 1),
        ("mixamo", {"pose": {"LeftUpLeg": (-0.5, 0, 0), "Spine": (0.35, 0, 0)}}, 1),
    ],
)
def test_the_same_body_moves_alike_whatever_its_names_pose_axes_and_scale(tmp_path, names, options, scale):
    source = walker(0.3, turn=2.0)
    played = play(save_rigged(tmp_path / "a.glb", NAMES[names], **options), source, tmp_path)
    for frame, time in enumerate(source.motion.times):
        vertices = played.character.pose(played.character.animations[0], time).vertices
        np.testing.assert_allclose(vertices / scale, source.pose(frame).vertices, atol=2e-3)
    assert played.glb.document["materials"] == [{"name": "brass", "pbrMetallicRoughness": {"roughnessFactor": 0.2}}]


def test_a_mirrored_armature_still_walks_forwards_on_the_same_foot(tmp_path):
    source, path = walker(0.3), save_rigged(tmp_path / "a.glb", NAMES["unreal"], armature=np.diag([-1.0, 1, 1, 1]))
    character = play(path, source, tmp_path).character
    world = character.nodes.world_transforms(character.animations[0], 0.3)
    toe = world[character.nodes.names.index("ball_r"), :3, 3]
    assert toe == pytest.approx(positions(source)[3, HUMAN.joints.index("LeftToeBase")], abs=1e-3)


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_file_says_which_node_is_which(tmp_path, version):
    joints = [joint for joint in HUMAN.joints if joint in NAMES["vrm"]]
    bones = {NAMES["vrm"][joint]: {"node": node} for node, joint in enumerate(joints)}
    listed = bones if version else [bone | {"bone": name} for name, bone in bones.items()]
    extensions = {"extensions": {("VRM", "VRMC_vrm")[version]: {"humanoid": {"humanBones": listed}}}}
    file = read_character_file(save_rigged(tmp_path / "a.vrm", dict.fromkeys(joints, "骨"), extensions=extensions))
    plan, node_of = find_named_joints(file)
    assert (plan, [file.node_indices[node_of[joint]] for joint in joints]) == (HUMAN, list(range(len(joints))))


def test_a_second_motion_goes_first_and_keeps_the_earlier_one(tmp_path):
    once = play(save_rigged(tmp_path / "a.glb", NAMES["vrm"]), walker(0.2), tmp_path).path.rename(tmp_path / "b.glb")
    animations = play(once, walker(0.5), tmp_path).character.animations
    assert [(each.name, round(each.duration, 1)) for each in animations] == [("clip 2", 0.5), ("clip", 0.2)]


@pytest.mark.parametrize("name", ["kaykit_knight", "q_chef_male", "robot_expressive"])
def test_limbs_point_as_the_sources_do_on_rigs_with_missing_bones_and_loose_feet(data, tmp_path, name):
    source = walker(0.3)
    played = play(data / "animated" / f"{name}.glb", source, tmp_path)
    node_of, character = find_named_joints(played)[1], played.character
    world = character.nodes.world_transforms(character.animations[0], 0.3)[:, :3, 3]
    for start, end in (("LeftArm", "LeftForeArm"), ("RightUpLeg", "RightLeg"), ("LeftLeg", "LeftFoot")):
        wanted = np.subtract(*positions(source)[3, HUMAN.indices(end, start)])
        assert normalise(world[node_of[end]] - world[node_of[start]]) @ normalise(wanted) > 0.999


def test_an_animal_with_a_humanoids_names_is_not_taken_for_one(tmp_path):
    pose = {"Hips": (1.5, 0, 0), "LeftArm": (0, -1.5, 0), "RightArm": (0, 1.5, 0)}
    pose |= dict.fromkeys(HUMAN.hips, (-1.7, 0, 0))
    with pytest.raises(InputError, match=r"fox\.glb looks like a quadruped"):
        play(save_rigged(tmp_path / "fox.glb", NAMES["unreal"], pose), walker(0), tmp_path)


def test_a_person_cannot_play_an_animals_motion(tmp_path):
    with pytest.raises(InputError, match=r"a\.glb looks like a person, and the clip's motion is that of a quadruped"):
        play(save_rigged(tmp_path / "a.glb", NAMES["vrm"]), walker(0, QUADRUPED), tmp_path)
