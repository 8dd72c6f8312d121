"""Motion capture as a named rig's motion."""

import numpy as np

from fourd_core.formats.bvh import read_bvh
from fourd_core.skeleton.asset import JointAnimation
from fourd_core.skeleton.body_plans import HUMAN


def capture(data, name, frames=slice(None)):
    """The rest pose's joints and the motion, in metres, at 30 frames a second."""
    read = read_bvh(data / "mocap" / f"{name}.bvh")
    names = [f"{parent}_End" if joint.endswith("_End") else joint for joint, parent in HUMAN.parent_of.items()]
    order, times = [read.nodes.names.index(name) for name in names], read.animation.key_times.astype(float)
    poses = {part: np.tile(getattr(read.nodes, part), (len(times), 1, 1)) for part in ("rotation", "translation")}
    for channel in read.animation.channels:
        poses[channel.property][:, channel.node] = channel.values
    rest = read.nodes.world_transforms()[order, :3, 3]
    motion = JointAnimation(times[frames] - times[frames][0], *(pose[frames][:, order] for pose in poses.values()))
    return rest + (0, 0.96 - rest[0, 1], 0), motion
