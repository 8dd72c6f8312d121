"""A humanoid's joints among a character's bones: those that are named for them, and that deform its mesh."""

from collections import defaultdict
from itertools import product

import numpy as np

from fourd_core.animation.retargeting.bone_names import PARTS, SIDES, Reading, readings
from fourd_core.animation.retargeting.deformation import Deformation
from fourd_core.skeleton.body_plans import HUMAN

NodeOf = dict[str, int]
"""The node of each joint that the character has."""

LIMBS = (("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot"))
MIN_SHARE_OF_BEST = 0.25
"""Bones that move less of the surface than this, beside others with the same names, are controls or helpers."""
SPINE_SPAN = (-0.4, 0.95)
"""Where a spine's bones start, from 0 at the hip joints to 1 at the shoulder joints."""


class HumanoidSearch:
    def __init__(self, deformation: Deformation, names: list[str], bones: list[int]) -> None:
        self.rig, self.named = deformation, defaultdict[Reading, list[int]](list)
        for bone in bones:
            for reading in readings(names[bone]):
                self.named[reading].append(bone)
        self.affixes = [""]
        """Those that the other bones may have, once the limbs have shown theirs."""

    def joints(self) -> NodeOf | None:
        """It needs both joints above each hand and foot."""
        found: NodeOf = {}
        for limb in LIMBS:
            if not (pair := self._limb_pair(*limb)):
                return None
            found |= pair
        if not (self.rig.moved[list(found.values())].any() and (trunk := self._trunk(found))):
            return None
        found |= trunk
        for side in SIDES:
            for joint, beside in (("Shoulder", "Arm"), ("Hand", "ForeArm"), ("Foot", "Leg"), ("ToeBase", "Foot")):
                if side + beside in found and (node := self._find(side, joint, found[side + beside])) is not None:
                    found[side + joint] = node
        return found

    def _limb_pair(self, top: str, hinge: str, end: str) -> NodeOf | None:
        """Of the affixes that both limbs have, such as Rigify's `DEF`, `ORG` and `fk`, the shortest that deforms."""
        pairs: dict[str, NodeOf] = {}
        for affix in sorted({each.affix for each in self.named if each.side and each.part in PARTS[hinge]}):
            left, right = (self._limb(side, affix, top, hinge, end) for side in SIDES)
            if left and right:
                pairs[affix] = left | right
        moved = {affix: self.rig.moved[list(pair.values())].sum() for affix, pair in pairs.items()}
        if not (affixes := [affix for affix in pairs if moved[affix] >= MIN_SHARE_OF_BEST * max(moved.values())]):
            return None
        self.affixes.insert(0, min(affixes, key=len))
        return pairs[self.affixes[0]]

    def _limb(self, side: str, affix: str, top: str, hinge: str, end: str) -> NodeOf | None:
        """The hierarchy is only a preference, since a rig that relies on constraints is exported flat."""
        rig, (tops, hinges, ends) = self.rig, (self._matches(side, joint, [affix]) for joint in (top, hinge, end))

        def rank(pair: tuple[int, int]) -> tuple[float, ...]:
            upper, lower = pair
            chained = rig.is_above(upper, lower) + any(rig.is_above(lower, node) for node in ends)
            names = PARTS[hinge].index(hinges[lower]), PARTS[top].index(tops[upper])
            return -int(np.count_nonzero(rig.moved[[upper, lower]])), -chained, *names, rig.distance(upper, lower)

        if not (pairs := [(upper, lower) for upper, lower in product(tops, hinges) if tops[upper] != hinges[lower]]):
            return None
        upper, lower = min(pairs, key=rank)
        # An upper limb may be in segments. In Auto-Rig Pro the first is a twist bone.
        segments = self._matches(side, top, [affix, f"{affix}twist", f"{affix}twistoffset"])
        for node in (node for node, part in segments.items() if part == tops[upper] and rig.moved[node]):
            if rig.distance(node, lower) > 1.05 * rig.distance(upper, lower):
                upper, tops[node] = node, tops[upper]
        return {side + top: upper, side + hinge: lower}

    def _trunk(self, limbs: NodeOf) -> NodeOf | None:
        """The spine is whatever lies between the hips and the arms, unless the trunk is skinned to other bones."""
        rig, legs, arms = self.rig, [limbs[name] for name in HUMAN.hips], [limbs["LeftArm"], limbs["RightArm"]]
        low, high = rig.positions[legs].mean(axis=0), rig.positions[arms].mean(axis=0)
        heights = (rig.positions - low) @ (high - low) / (np.square(high - low).sum() + 1e-30)
        column = sorted((node for node in self._column() if heights[node] > SPINE_SPAN[0]), key=heights.__getitem__)
        to_hips, to_chest = rig.shared_ancestors(*legs, *arms), rig.shared_ancestors(*arms)
        if rig.carried[column].sum() > 2 * rig.carried[to_chest].sum() and not set(column) & set(to_chest[-2:]):
            to_chest = [node for node in column if heights[node] < SPINE_SPAN[1]]
            to_hips = to_chest[:1]
        if not to_hips:
            return None
        named_hips = [node for node in self._matches("", "Hips", self.affixes) if node in to_hips]
        found = {"Hips": named_hips[0] if named_hips else to_hips[-1]}

        necks = self._matches("", "Neck", self.affixes)
        spine = [node for node in to_chest[len(to_hips) :] if node not in necks]
        # With too few bones, the later joints take them, since the chest carries the arms.
        chosen = [spine[0], spine[(len(spine) - 1) // 2], spine[-1]] if spine else []
        joint_of = dict(zip(chosen, ("Spine", "Spine1", "Spine2"), strict=False))
        found |= {joint: node for node, joint in joint_of.items()}

        chest = (spine or to_hips)[-1]
        neck, head = self._find("", "Neck", chest), self._find("", "Head", chest)
        if head is None and (above := [node for node in column if heights[node] > heights[chest]]):
            neck, head = above[0] if neck is None and above[1:] else neck, above[-1]  # Rigify numbers them as spine.
        return found | {joint: node for joint, node in (("Neck", neck), ("Head", head)) if node is not None}

    def _column(self) -> list[int]:
        """The hips' and the spine's bones that are skinned, with any that continue their chain."""
        column: list[int] = []
        for node in sorted(self._matches("", "Hips", self.affixes) | self._matches("", "Spine", self.affixes)):
            if (node in self.rig.bones and self.rig.carried[node]) or self.rig.parents[node] in column:
                column.append(node)
        return column

    def _find(self, side: str, joint: str, beside: int) -> int | None:
        """A joint next to one that is known. It may hang from anywhere, as the feet of IK rigs do."""
        rig = self.rig
        taken = {each.part for each, nodes in self.named.items() if beside in nodes and each.affix in self.affixes}
        like_limbs = self._matches(side, joint, self.affixes[:2]) if side else {}
        parts = {
            node: part
            for node, part in self._matches(side, joint, self.affixes).items()
            if part not in taken and (rig.moved[node] or rig.is_above(beside, node) or node in like_limbs)
        }
        if not parts:
            return None
        best = min(parts, key=lambda n: (not rig.moved[n], PARTS[joint].index(parts[n]), rig.distance(n, beside)))
        return next(node for node in rig.ancestors(best) if node in parts)  # SMPL's `hand` is below its `wrist`.

    def _matches(self, side: str, joint: str, affixes: list[str]) -> dict[int, str]:
        """The bones with one of the joint's names, and that name."""
        candidates = (Reading(side, part, affix) for part in PARTS[joint] for affix in affixes)
        return {node: reading.part for reading in candidates for node in self.named.get(reading, ())}
