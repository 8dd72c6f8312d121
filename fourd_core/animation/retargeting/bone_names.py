"""Which of a character's nodes are a body plan's joints, from their names and their hierarchy."""

import re
from collections.abc import Sequence

import numpy as np

from fourd_core.formats.gltf_reader import CharacterFile
from fourd_core.skeleton.body_plans import BODY_PLANS, HUMAN, BodyPlan
from fourd_core.skeleton.character import Character

NodeOf = dict[str, int]
"""The node of each joint that the character has."""

SIDES = {"l": "Left", "left": "Left", "r": "Right", "right": "Right"}
FILLER = {
    "mixamorig",
    "def",
    "org",
    "j",
    "bip",
    "c",
    "b",
    "cc",
    "base",
    "bone",
    "joint",
    "jnt",
    "bn",
    "bind",
    "character",
}
"""Words that tools put round a bone's name."""
LIMBS = (
    (
        ("Arm", "upperarm uparm armupper arm shoulder"),
        ("ForeArm", "forearm lowerarm armlower elbow"),
        ("Hand", "wrist hand fist"),
    ),
    (
        ("UpLeg", "upleg upperleg legupper thigh leg hip"),
        ("Leg", "lowerleg leglower shin calf knee leg"),
        ("Foot", "ankle foot"),
    ),
)
"""Each limb's three joints, with their names in order of preference. Some names mean another joint in another tool:
Mixamo's `Leg` is a knee, and SMPL's `shoulder` is the upper arm."""


def find_named_joints(file: CharacterFile) -> tuple[BodyPlan, NodeOf] | None:
    """None if the names are neither ours nor a humanoid's."""
    names, bones = _vrm_names(file) or file.character.nodes.names, _bones(file.character)
    for plan in BODY_PLANS.values():
        if set(plan.joints) <= {names[bone] for bone in bones}:
            return plan, {joint: next(bone for bone in bones if names[bone] == joint) for joint in plan.joints}
    node_of = _Humanoid(names, file.character.nodes.parents, bones).joints()
    return (HUMAN, node_of) if node_of else None


def ancestors(parents: Sequence[int], node: int) -> list[int]:
    """From the root down to `node` itself."""
    chain = [node]
    while parents[chain[-1]] >= 0:
        chain.append(parents[chain[-1]])
    return chain[::-1]


def parse_name(name: str) -> tuple[str, str]:
    """The side and the part: `mixamorig:LeftForeArm` and `DEF-forearm.L` both give Left and forearm."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", re.split(r"[:|]", name)[-1])]
    side = next((SIDES[word] for word in words if word in SIDES), "")
    return side, "".join(word for word in words if word not in SIDES and word not in FILLER)


def _vrm_names(file: CharacterFile) -> list[str] | None:
    """A VRM file says which node is which humanoid bone, whatever the nodes are called."""
    extensions = file.glb.document.get("extensions", {})
    bones = extensions.get("VRMC_vrm", extensions.get("VRM", {})).get("humanoid", {}).get("humanBones")
    if not bones:
        return None
    listed = bones if isinstance(bones, list) else [bone | {"bone": name} for name, bone in bones.items()]
    name_of = {bone["node"]: bone["bone"] for bone in listed}
    return [name_of.get(index, "") for index in file.node_indices]


def _bones(character: Character) -> list[int]:
    """The nodes that move some of the surface, parents first; and then those that move none, such as IK controls."""
    parents = character.nodes.parents
    moving = np.zeros(len(parents), bool)
    for part in character.parts:
        moving[part.skin.nodes[part.skin.joints[part.skin.weights > 0]] if part.skin else part.node] = True
    for node in reversed(range(len(parents))):
        moving[parents[node]] |= moving[node] and parents[node] >= 0
    meshes = {part.node for part in character.parts if part.skin}
    return [node for node in np.argsort(~moving, kind="stable").tolist() if moving[node] or node not in meshes]


class _Humanoid:
    def __init__(self, names: Sequence[str], parents: Sequence[int], bones: list[int]) -> None:
        self.parsed, self.parents, self.bones = [parse_name(name) for name in names], parents, bones

    def joints(self) -> NodeOf | None:
        """It needs both joints above each hand and foot. The spine is whatever lies between the hips and the arms."""
        found: dict[str, int | None] = {}
        for side in ("Left", "Right"):
            for (upper, upper_names), (middle, middle_names), (end, end_names) in LIMBS:
                if (hinge := self._find(side, middle_names)) is None:
                    return None
                if (top := self._find(side, upper_names, ancestors(self.parents, hinge)[:-1])) is None:
                    return None
                found |= {side + upper: top, side + middle: hinge, side + end: self._find(side, end_names, below=hinge)}
                if upper == "Arm":
                    above = ancestors(self.parents, top)[:-1]
                    found[f"{side}Shoulder"] = self._find(side, "clavicle collar shoulder", above)
            if (foot := found[f"{side}Foot"]) is not None:
                found[f"{side}ToeBase"] = self._find(side, "toebase toes toe ball", below=foot)
        limbs = {joint: node for joint, node in found.items() if node is not None}
        trunk = self._trunk(limbs)
        return trunk and limbs | trunk

    def _trunk(self, limbs: NodeOf) -> NodeOf | None:
        to_chest = self._shared_ancestors(limbs["LeftArm"], limbs["RightArm"])
        if not (to_hips := self._shared_ancestors(*(limbs[name] for name in (*HUMAN.hips, "LeftArm", "RightArm")))):
            return None
        hips, neck = self._find("", "hips pelvis hip", to_hips), self._find("", "neck")
        spine = [node for node in to_chest[len(to_hips) :] if node != neck]
        # With too few bones, the later joints take them, since the chest carries the arms.
        chosen = [spine[0], spine[(len(spine) - 1) // 2], spine[-1]] if spine else []
        joint_of = dict(zip(chosen, ("Spine", "Spine1", "Spine2"), strict=False))
        found = {"Hips": to_hips[-1] if hips is None else hips, "Neck": neck, "Head": self._find("", "head")}
        trunk = {joint: node for joint, node in found.items() if node is not None}
        return trunk | {joint: node for node, joint in joint_of.items()}

    def _shared_ancestors(self, *nodes: int) -> list[int]:
        chains = zip(*(ancestors(self.parents, node) for node in nodes), strict=False)
        return [level[0] for level in chains if len(set(level)) == 1]

    def _find(self, side: str, names: str, among: list[int] | None = None, below: int | None = None) -> int | None:
        """The first bone with one of the `names`. One `below` a node is preferred: a foot may hang from the root."""
        candidates = self.bones if among is None else among
        matches = [node for name in names.split() for node in candidates if self.parsed[node] == (side, name)]
        return min(matches, key=lambda node: below not in ancestors(self.parents, node), default=None)
