"""The rig of any subject: one frame's mesh is tracked through the clip, and bones are found from its motion."""

import numpy as np

from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.generic.bone_fitting import fit_bones
from fourd_core.rigging.generic.bones import find_skeleton
from fourd_core.rigging.generic.graph_nodes import build_graph
from fourd_core.rigging.generic.rest_shape import fuse_rest_shape
from fourd_core.rigging.generic.tracking import track
from fourd_core.rigging.observation import ObservedClip
from fourd_core.rigging.template import choose_keyframe, decimate, evenly_spaced
from fourd_core.rigging.texture.generic import bake_texture
from fourd_core.settings import DEFAULT_BONES, RigSettings
from fourd_core.skeleton.asset import RiggedAsset

SAMPLE_FRAMES = 24
"""Frames from across the clip that decide the shape at rest and the skeleton."""


def generic_rig(clip: ObservedClip, settings: RigSettings, progress: Progress) -> tuple[RiggedAsset, int]:
    """The asset, and the frame that its mesh comes from. A frame with no subject has the nearest one's pose."""
    observations, frames = clip.observations, clip.meshed_frames
    sample, untruncated = evenly_spaced(len(frames), SAMPLE_FRAMES), np.flatnonzero(~np.isin(frames, clip.truncated))
    keyframe = choose_keyframe(observations, untruncated.tolist() or range(len(frames)), progress)
    progress("Simplifying the mesh", 0, None)
    graph = build_graph(decimate(observations(keyframe).mesh, settings.faces))
    node_poses = track(graph, observations, frames, keyframe, progress)
    sampled = with_progress(sample, "Fusing the rest shape", len(sample), progress)
    graph = fuse_rest_shape(graph, node_poses[sample], map(observations, sampled))
    progress("Finding the skeleton", 0, None)
    skeleton = find_skeleton(graph, node_poses[sample], settings.bones or DEFAULT_BONES)
    bones = skeleton.deformation
    poses = fit_bones(bones, graph, node_poses, observations, clip.times[frames], progress)
    progress("Unwrapping the mesh", 0, None)
    texture = bake_texture(bones, poses, observations, keyframe, settings.texture_size, progress)

    nearest = np.searchsorted((frames[1:] + frames[:-1]) / 2, np.arange(len(clip.times)))
    skin = (bones.skin.nodes, bones.skin.weights.astype(np.float32))
    motion = skeleton.motion(clip.times, poses[nearest])
    asset = RiggedAsset(bones.mesh().textured(texture), skeleton.parents, skeleton.joints, *skin, motion)
    return asset, int(frames[keyframe])
