"""Bodies to film for the tests of the named rig."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import CLAY, Mesh, concatenate_meshes
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.templates import template_for
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import HUMAN_PRIOR
from tests.bodies import observed, tracks_of

SKIN, SHORTS, HAIR, EYES = np.array([(0.9, 0.6, 0.5), (0.1, 0.2, 0.8), (0.3, 0.15, 0.05), (0.1, 0.9, 0.1)])
PERSON = NamedSkeleton(HUMAN_PRIOR, 2 * HUMAN_PRIOR.joints)


def carrying(body, joint, centre, size, color=CLAY):
    box = trimesh.creation.box(size).subdivide_to_size(0.06)
    load = Mesh(
        (box.vertices + centre).astype(np.float32), box.faces.astype(np.int32), np.tile(color, (len(box.vertices), 1))
    )
    weights = np.eye(len(body.skeleton.joints))[[body.skeleton.prior.plan.joints.index(joint)] * len(box.vertices)]
    return Body(body.skeleton, concatenate_meshes([body.mesh, load]), np.vstack([body.weights, weights]))


def dressed():
    """Stouter than the template, in shorts, with hair and a band across the eyes."""
    body = template_for(PERSON)
    _, y, z = body.mesh.vertices.T
    regions = [(y > 0.75) & (y < 1.1), (y > 1.93) | (y > 1.77) & (z < -0.02), (y > 1.83) & (z > 0.05)]
    colors = np.select([region[:, None] for region in regions], [SHORTS, HAIR, EYES], SKIN)
    return replace(
        body, mesh=replace(body.with_vertices(body.mesh.vertices + 0.012 * body.normals).mesh, colors=colors)
    )


def filmed(body, poses):
    meshes = [body.posed(pose) for pose in body.skeleton.frame_poses(poses)]
    return meshes, observed(meshes), tracks_of(body.skeleton, poses)


def color_at(asset, point):
    mesh, (texture,) = asset.mesh, asset.mesh.textures
    face = KDTree(mesh.vertices[mesh.faces].mean(axis=1)).query(point)[1]
    column, row = (texture.uv[face].mean(axis=0) * len(texture.image)).astype(int)
    return texture.image[row, column] / 255
