"""The recipe for the body that a person's rig starts from: the mean of the training people, on their mean skeleton."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from fourd_core.formats.characters import list_people
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.mesh import Mesh
from fourd_core.geometry.voxels import VoxelGrid
from fourd_core.progress import Progress, with_progress
from fourd_core.render.voxelise import voxelise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.templates import FACES, MEAN_BODY_FILE, MEAN_SKELETON, write_mean_body
from fourd_core.rigging.template import decimate
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import HUMAN_PRIOR, MIRROR
from fourd_core.skeleton.skinning import limit_influences
from fourd_core.synthetic.bodies.people import Person

GRID = VoxelGrid.around(np.array([[-0.55, -0.02, -0.12], [0.55, 1.03, 0.14]]), 0.005, 0)


def make_mean_body(data: Path, folder: Path, progress: Progress) -> Path:
    """Its surface is where half of the people are solid, and its skin weights are the mean of theirs."""
    paths = [entry.path for entry in list_people(data) if entry.split == "train"]
    bodies = [_on_mean_skeleton(path).spread() for path in with_progress(paths, "Reading people", len(paths), progress)]
    density = sum((voxelise(body.mesh, GRID) for body in bodies), np.zeros(GRID.shape, np.float32)) / len(bodies)
    mesh = decimate(GRID.surface((density + density[::-1]) / 2, 0.7), FACES)
    weights = np.mean([body.with_surface(mesh, smoothing=1).weights for body in bodies], axis=0)
    weights += weights[KDTree(mesh.vertices).query(mesh.vertices * MIRROR)[1]][:, HUMAN.twins]
    folder.mkdir(parents=True, exist_ok=True)
    mean = Body(MEAN_SKELETON, mesh, limit_influences(weights / 2)).spread(-1)
    write_mean_body(folder / MEAN_BODY_FILE, mean, len(bodies))
    return folder / MEAN_BODY_FILE


def _on_mean_skeleton(path: Path) -> Body:
    person = Person.of(read_character(path))
    own = Body(NamedSkeleton(HUMAN_PRIOR, person.joints), Mesh(person.mesh.vertices, person.mesh.faces), person.weights)
    return own.on_skeleton(MEAN_SKELETON)
