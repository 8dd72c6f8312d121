"""Which of a character's nodes are a body plan's joints."""

from collections.abc import Iterator

from fourd_core.animation.retargeting.deformation import Deformation
from fourd_core.animation.retargeting.humanoid import HumanoidSearch, NodeOf
from fourd_core.formats.gltf_reader import CharacterFile
from fourd_core.skeleton.body_plans import BODY_PLANS, HUMAN, BodyPlan


def find_named_joints(file: CharacterFile) -> tuple[BodyPlan, NodeOf] | None:
    """None if the names are neither ours nor a humanoid's, or if those bones move none of the mesh."""
    names, rig = _vrm_names(file) or list(file.character.nodes.names), Deformation(file.character)
    for bones in _armatures(rig):
        node_of = {names[bone]: bone for bone in sorted(bones, key=lambda bone: rig.moved[bone])}
        for plan in BODY_PLANS.values():
            if set(plan.joints) <= node_of.keys() and any(rig.moved[node_of[joint]] for joint in plan.limb_joints):
                return plan, {joint: node_of[joint] for joint in plan.joints}
        if found := HumanoidSearch(rig, names, bones).joints():
            return HUMAN, found
    return None


def _armatures(rig: Deformation) -> Iterator[list[int]]:
    """For each skin, largest first, the nodes from its bones' common ancestor down; and last, all the nodes."""
    skins, nodes = sorted(rig.skins, key=lambda skin: -rig.carried[list(skin)].sum()), range(len(rig.parents))
    for root in dict.fromkeys(root for skin in skins for root in rig.shared_ancestors(*skin)[-1:]):
        yield [node for node in nodes if root in rig.ancestors(node)]
    yield list(nodes)


def _vrm_names(file: CharacterFile) -> list[str] | None:
    """A VRM file says which node is which humanoid bone, whatever the nodes are called."""
    extensions = file.glb.document.get("extensions", {})
    bones = extensions.get("VRMC_vrm", extensions.get("VRM", {})).get("humanoid", {}).get("humanBones")
    if not bones:
        return None
    listed = bones if isinstance(bones, list) else [bone | {"bone": name} for name, bone in bones.items()]
    name_of = {bone["node"]: bone["bone"] for bone in listed}
    return [name_of.get(index, "") for index in file.node_indices]
