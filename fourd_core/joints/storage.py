"""The joint head's weight file, which lies beside the compact network that it reads."""

from pathlib import Path
from typing import Any, TypeGuard

from fourd_core.errors import InputError, reading
from fourd_core.formats.weights import WeightFile, read_weights, write_weights
from fourd_core.joints.head import JointHead
from fourd_core.swit.backbone import Backbone, FolderBackbone

JOINTS_FILE = "compact-joints.safetensors"
KIND = "joint head"


def has_joint_head(backbone: Backbone[Any]) -> TypeGuard[FolderBackbone[Any]]:
    return isinstance(backbone, FolderBackbone) and (backbone.folder / JOINTS_FILE).exists()


def write_joint_head(path: Path, head: JointHead, base: str) -> None:
    """`base` is the digest of the compact network that it was trained with."""
    write_weights(path, KIND, WeightFile(head.state_dict(), {"width": head.width, "base": base}))


def read_joint_head(path: Path, base: str) -> JointHead:
    weights = read_weights(path, KIND)
    with reading(path, f"a {KIND}", KeyError, TypeError, RuntimeError):
        if weights.metadata["base"] != base:
            raise InputError(f"{path} was trained with other compact weights ({weights.metadata['base']}, not {base}).")
        head = JointHead(weights.metadata["width"])
        head.load_state_dict(weights.tensors)
    return head.eval().requires_grad_(False)
