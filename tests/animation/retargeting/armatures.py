"""The walker's body on armatures that are laid out as other tools export them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.formats.glb_builder import INDICES, VERTICES, build_glb
from fourd_core.geometry.mesh import concatenate_meshes
from fourd_core.geometry.rotations import affine
from fourd_core.skeleton.body_plans import HUMAN
from tests.characters import walker
from tests.clips import ball

BODY = walker(0)
TRUNK = HUMAN.joints[:6]
ARM, LEG = ("Shoulder", "Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot", "ToeBase")


@dataclass(frozen=True)
class Bone:
    name: str
    parent: str | None
    joint: str
    """That which it should move with."""
    along: float = 0
    """Where it starts, from that joint to the next."""
    offset: tuple = (0, 0, 0)
    deforms: bool = True

    @property
    def position(self):
        joint = HUMAN.joints.index(self.joint)
        return BODY.joints[joint] + self.along * BODY.offsets[joint + 1] + self.offset


def chain(names, parent, joints, **options):
    """A joint that is given twice is split in two bones."""
    names, joints = names.split(","), list(joints)
    halves = [0.5 * (joint == before) for joint, before in zip(joints, [None, *joints], strict=False)]
    return [Bone(*each, **options) for each in zip(names, [parent, *names], joints, halves, strict=False)]


def both_sides(names, parent, joints, marks="LR", **options):
    """`{}` in a name stands for the side's mark."""
    return [
        bone
        for side, mark in zip(("Left", "Right"), marks, strict=True)
        for bone in chain(
            names.replace("{}", mark), parent and parent.format(mark), [side + joint for joint in joints], **options
        )
    ]


def renamed(bones, rename):
    return [replace(bone, name=rename(bone.name), parent=bone.parent and rename(bone.parent)) for bone in bones]


def rigify_bones(prefix="", chest="spine.003", hips="spine", **options):
    """The metarig; or with a `prefix`, the generated rig's copy of it, whose limbs may hang from other bones."""
    spine = "spine,spine.001,spine.002,spine.003,spine.004,spine.005,spine.006"
    bones = chain(spine, None, [*TRUNK[:5], "Neck", "Head"], **options)
    bones += both_sides("shoulder.{},upper_arm.{},forearm.{},hand.{}", chest, ARM, **options)
    bones += both_sides("thigh.{},shin.{},foot.{},toe.{}", hips, LEG, **options)
    return renamed(bones, lambda name: prefix + name)


def rigify(deform_bones_only):
    """The deforming limbs hang from bones that deform nothing; without those, from the armature itself."""
    chest, hips, head = [None] * 3 if deform_bones_only else ("ORG-spine.003", "ORG-spine", "ORG-spine.006")
    bones = rigify_bones("DEF-")[:7] + both_sides("DEF-shoulder.{}", chest, ARM)
    arm = "DEF-upper_arm.{},DEF-upper_arm.{}.001,DEF-forearm.{},DEF-forearm.{}.001,DEF-hand.{}"
    leg = "DEF-thigh.{},DEF-thigh.{}.001,DEF-shin.{},DEF-shin.{}.001,DEF-foot.{},DEF-toe.{}"
    bones += both_sides(arm, chest, ["Arm", "Arm", "ForeArm", "ForeArm", "Hand"])
    bones += both_sides(leg, hips, ["UpLeg", "UpLeg", "Leg", "Leg", "Foot", "ToeBase"])
    bones += [Bone("DEF-pelvis.L", hips, "Hips"), Bone("DEF-chin", head, "Head", offset=(0, -0.03, 0.1))]
    bones += [Bone("DEF-breast.L", chest, "Spine2", offset=(0.06, 0.02, 0.06))]
    if deform_bones_only:
        return bones
    controls = chain("torso,chest,neck,head", None, ["Hips", "Spine1", "Neck", "Head"], deforms=False)
    controls += both_sides("upper_arm_fk.{},forearm_fk.{},hand_fk.{}", "chest", ARM[1:], deforms=False)
    controls += both_sides("thigh_fk.{},shin_fk.{},foot_fk.{}", "torso", LEG, deforms=False)
    return controls + rigify_bones("ORG-", deforms=False) + bones


def valve():
    """Its elbow, wrist, shoulder and knee are helpers beside the joints."""
    bones = chain("Pelvis,Spine,Spine1,Spine2,Spine4,Neck1,Head1", None, [*TRUNK[:3], "Spine1", *TRUNK[3:]])
    bones += both_sides("{}_Clavicle,{}_UpperArm,{}_Forearm,{}_Hand", "Spine4", ARM)
    bones += both_sides("{}_Thigh,{}_Calf,{}_Foot,{}_Toe0", "Pelvis", LEG)
    for name, parent, joint in [
        ("Shoulder", "UpperArm", "Arm"), ("Elbow", "UpperArm", "Arm"), ("Wrist", "Forearm", "ForeArm"),
        ("Knee", "Thigh", "UpLeg"),
    ]:  # fmt: skip
        helpers = both_sides("{}_" + name, "{}_" + parent, [joint])
        bones += [replace(bone, along=0.95 * (name != "Shoulder")) for bone in helpers]
    return renamed(bones, "ValveBiped.Bip01_{}".format)


def daz():
    trunk = "hip,abdomenLower,abdomenUpper,chestLower,chestUpper,neckLower,neckUpper,head"
    bones = chain(trunk, None, ["Hips", "Spine", "Spine1", "Spine1", "Spine2", "Neck", "Neck", "Head"])
    arm = "{}Collar,{}ShldrBend,{}ShldrTwist,{}ForearmBend,{}ForearmTwist,{}Hand"
    bones += both_sides(arm, "chestUpper", ["Shoulder", "Arm", "Arm", "ForeArm", "ForeArm", "Hand"], "lr")
    leg = both_sides("{}ThighBend,{}ThighTwist,{}Shin,{}Foot,{}Toe", "pelvis", ["UpLeg", *LEG], "lr")
    return [*bones, Bone("pelvis", "hip", "Hips"), *leg]


def auto_rig_pro(game_export):
    """In Blender's own export every bone hangs from a control, and a twist bone is the top half of an upper limb."""
    bones = chain("root.x,spine_01.x,spine_02.x,spine_03.x,neck.x,head.x", None, TRUNK)
    if game_export:
        bones += both_sides("shoulder.{},arm_stretch.{},forearm_stretch.{},hand.{}", "spine_03.x", ARM, "lr")
        bones += both_sides("thigh_stretch.{},leg_stretch.{},foot.{},toes_01.{}", "root.x", LEG, "lr")
        for name, joint in (("arm", "Arm"), ("forearm", "ForeArm"), ("thigh", "UpLeg"), ("leg", "Leg")):
            bones += both_sides(name + "_twist.{}", name + "_stretch.{}", [joint], "lr")
        return bones
    arm = "shoulder.{},c_arm_twist_offset.{},arm_stretch.{},forearm_stretch.{},forearm_twist.{},hand.{}"
    leg = "thigh_twist.{},thigh_stretch.{},leg_stretch.{},leg_twist.{},foot.{},toes_01.{}"
    bones += both_sides(arm, None, ["Shoulder", "Arm", "Arm", "ForeArm", "ForeArm", "Hand"], "lr")
    bones += both_sides(leg, None, ["UpLeg", "UpLeg", "Leg", "Leg", "Foot", "ToeBase"], "lr")
    return [Bone("c_traj", None, "Hips", deforms=False), *(replace(bone, parent="c_traj") for bone in bones)]


def mixamo():
    bones = chain(",".join(TRUNK), None, TRUNK)
    for joints, parent in ((ARM, "Spine2"), (LEG, "Hips")):
        bones += both_sides(",".join("{}" + joint for joint in joints), parent, joints, ("Left", "Right"))
    return bones


def save_armatures(path, *armatures, props=()):
    """Each list of bones is an armature with its own skin and mesh. `props` are named meshes with neither.

    Returns the skinned meshes, with each vertex's joint, as an asset.
    """
    rng, meshes, joints, roots = np.random.default_rng(0), [], [], []
    with build_glb(path) as glb:

        def add_mesh(mesh, node, **attributes):
            attributes["POSITION"] = glb.array(mesh.vertices.astype("f4"), VERTICES, bounded=True)
            primitive = {
                "attributes": attributes,
                "indices": glb.array(mesh.faces.reshape(-1, 1).astype("u2"), INDICES),
            }
            roots.append(glb.add("nodes", node | {"mesh": glb.add("meshes", {"primitives": [primitive]})}))

        for number, bones in enumerate(armatures):
            world, node_of = {None: np.eye(4)}, {None: glb.add("nodes", {"name": f"armature {number}"})}
            for bone in bones:
                world[bone.name] = affine(Rotation.random(None, rng).as_matrix(), bone.position)
                local = np.linalg.inv(world[bone.parent]) @ world[bone.name]
                node_of[bone.name] = glb.add("nodes", {"name": bone.name, "matrix": local.T.ravel().tolist()})
                glb.document["nodes"][node_of[bone.parent]].setdefault("children", []).append(node_of[bone.name])
            binds = glb.array(np.linalg.inv([world[bone.name] for bone in bones]).mT.reshape(-1, 16).astype("f4"))
            skin = glb.add("skins", {"joints": [node_of[bone.name] for bone in bones], "inverseBindMatrices": binds})
            roots.append(node_of[None])

            deforming = [index for index, bone in enumerate(bones) if bone.deforms]
            balls = [_flesh(bones[index]) for index in deforming]
            influences = np.outer(np.repeat(deforming, len(balls[0].vertices)), [1, 0, 0, 0])
            joints += [HUMAN.joints.index(bones[index].joint) for index in influences[:, 0]]
            meshes.append(concatenate_meshes(balls))
            weights = glb.array(np.eye(4, dtype="f4")[[0] * len(influences)], VERTICES)
            skinning = {"JOINTS_0": glb.array(influences.astype("u1"), VERTICES), "WEIGHTS_0": weights}
            add_mesh(meshes[-1], {"name": f"mesh {number}", "skin": skin}, **skinning)
        for name, mesh in props:
            add_mesh(mesh, {"name": name})
        glb.add("scenes", {"nodes": roots})
    influences, weights = np.outer(joints, [1, 0, 0, 0]), np.eye(4)[[0] * len(joints)]
    return replace(BODY, mesh=concatenate_meshes(meshes), influences=influences, weights=weights)


def _flesh(bone):
    """A ball a little way along the bone. The toes' touch the floor."""
    centre = replace(bone, along=min(bone.along + 0.25, 0.95)).position
    radius = 0.1 if bone.joint in TRUNK[:4] and not any(bone.offset) else 0.02
    mesh = ball(radius, centre, 0)
    return mesh.transformed(translation=np.array([0, -mesh.bounds[0, 1], 0])) if "Toe" in bone.joint else mesh
