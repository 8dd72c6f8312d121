"""What a bone's name may mean, in any tool's convention and letter case, and with any prefix or suffix."""

import re
from typing import NamedTuple

PARTS = {
    "Hips": ("hips", "pelvis", "hip"),
    "Spine": ("spine", "chest", "upperchest", "abdomen", "waist", "torso", "root"),
    "Neck": ("neck", "necklower", "necktwist"),
    "Head": ("head",),
    "Shoulder": ("clavicle", "collar", "scapula", "shoulder"),
    "Arm": ("upperarm", "uparm", "armupper", "arm", "shldr", "shoulder"),
    "ForeArm": ("forearm", "lowerarm", "armlower", "elbow"),
    "Hand": ("hand", "wrist", "fist"),
    "UpLeg": ("upleg", "upperleg", "legupper", "thigh", "leg", "hip"),
    "Leg": ("lowerleg", "leglower", "shin", "calf", "knee", "leg"),
    "Foot": ("foot", "ankle"),
    "ToeBase": ("toebase", "toes", "toe", "ball", "foot"),
}
"""Each joint's names, in order of preference. Some mean another joint in another tool: Mixamo's `Leg` is a knee, and
SMPL's `shoulder` is the upper arm."""
ALL_PARTS = frozenset(part for parts in PARTS.values() for part in parts)
SIDES = {"Left": "left|l", "Right": "right|r"}
IGNORED = re.compile(r"(?<![a-z])([cmx]|center|centre|mid)(?![a-z])|bend|stretch")
"""What a tool adds to only some of its names: a mark for the centre line, Daz's `Bend`, Auto-Rig Pro's `stretch`."""


class Reading(NamedTuple):
    side: str
    """`Left`, `Right` or empty."""
    part: str
    affix: str
    """The name's other letters, which the bones of one skeleton share."""


def letters(name: str) -> str:
    """In lower case, without a namespace, numbers or punctuation."""
    return re.sub("[^a-z]", "", IGNORED.sub("", re.split("[:|]", name)[-1].lower()))


def readings(name: str) -> set[Reading]:
    """Every way to read it, since names such as `KNIGHTLFOREARM` have no word breaks.

    `DEF-forearm.L` is a left `forearm` with the affix `def`, and also a left `arm` with `deffore`. Only the right
    reading has an affix that the other limbs' names share.
    """
    text, found = letters(name), set()
    for part in (part for part in ALL_PARTS if part in text):
        for rest in _without(part, text):
            found.add(Reading("", part, rest))
            found |= {Reading(side, part, affix) for side, marks in SIDES.items() for affix in _without(marks, rest)}
    return found


def _without(pattern: str, text: str) -> list[str]:
    """`text` less each match in turn."""
    return [text[: match.start()] + text[match.end() :] for match in re.finditer(pattern, text)]
