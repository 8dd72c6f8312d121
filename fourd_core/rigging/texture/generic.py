"""A generic rig's texture, baked from every frame in which each texel is visible."""

from functools import reduce
from operator import iadd

from fourd_core.geometry.mesh import Texture
from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.generic.deformation_graph import DeformationGraph, NodeTransformSequence
from fourd_core.rigging.observation import ObservationReader
from fourd_core.rigging.texture.atlas import Atlas, WeightedColors
from fourd_core.rigging.texture.inpainting import inpaint_texels
from fourd_core.runtime.threads import thread_map

KEYFRAME_WEIGHT = 0.5
"""The keyframe's weight, since the mesh fits it exactly. An even average would blur the texture."""


def bake_texture(
    deformation: DeformationGraph,
    poses: NodeTransformSequence,
    observations: ObservationReader,
    keyframe: int,
    size: int,
    progress: Progress,
) -> Texture:
    atlas = Atlas(rest := deformation.mesh(), size)

    def samples(frame: int) -> WeightedColors:
        weight = KEYFRAME_WEIGHT if frame == keyframe else 1 / len(poses)
        return weight * atlas.sample(deformation.mesh(poses[frame]), observations(frame))

    sampled = with_progress(thread_map(samples, range(len(poses))), "Painting the texture", len(poses), progress)
    return atlas.texture(inpaint_texels(rest, atlas.texels, reduce(iadd, sampled)))
