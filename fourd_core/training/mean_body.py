"""The recipe for the body that a person's rig starts from: the mean of the training people, on their mean skeleton."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.ndimage import binary_closing, binary_erosion, binary_fill_holes, gaussian_filter
from scipy.spatial import KDTree

from fourd_core.formats.characters import list_people
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh, Vector
from fourd_core.geometry.voxels import VoxelGrid
from fourd_core.progress import Progress, with_progress
from fourd_core.render.raster import rasterise
from fourd_core.render.shading import albedo
from fourd_core.render.voxelise import voxelise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.mean_face import MEAN_BODY_FILE, NOSE, SIDE, MeanFace, cheeks, scan_cells
from fourd_core.rigging.named.templates import FACES, MEAN_SKELETON, write_mean_body
from fourd_core.rigging.template import decimate
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import HUMAN_PRIOR, MIRROR
from fourd_core.skeleton.skinning import limit_influences
from fourd_core.synthetic.bodies.people import Person

GRID = VoxelGrid.around(np.array([[-0.55, -0.02, -0.12], [0.55, 1.03, 0.14]]), 0.005, 0)
RADIUS_QUANTILE = 0.4


def make_mean_body(data: Path, folder: Path, progress: Progress) -> Path:
    """Its surface is where half of the people are solid, and its skin weights are the mean of theirs."""
    paths = [entry.path for entry in list_people(data) if entry.split == "train"]
    people = [Person.of(read_character(path)) for path in with_progress(paths, "Reading people", len(paths), progress)]
    bodies = [_on_mean_skeleton(person).spread() for person in people]
    density = sum((voxelise(body.mesh, GRID) for body in bodies), np.zeros(GRID.shape, np.float32)) / len(bodies)
    mesh = decimate(GRID.surface(_with_solid_head((density + density[::-1]) / 2), 0.7), FACES)
    weights = np.mean([body.with_surface(mesh, smoothing=1).weights for body in bodies], axis=0)
    weights += weights[KDTree(mesh.vertices).query(mesh.vertices * MIRROR)[1]][:, HUMAN.twins]
    folder.mkdir(parents=True, exist_ok=True)
    mean = Body(MEAN_SKELETON, mesh, limit_influences(weights / 2)).spread(-1)
    write_mean_body(folder / MEAN_BODY_FILE, mean, _median_face(people), len(bodies))
    return folder / MEAN_BODY_FILE


def _on_mean_skeleton(person: Person) -> Body:
    own = Body(NamedSkeleton(HUMAN_PRIOR, person.joints), Mesh(person.mesh.vertices, person.mesh.faces), person.weights)
    return own.on_skeleton(MEAN_SKELETON)


def _with_solid_head(density: np.ndarray) -> np.ndarray:
    """The people's meshes are open at the eyes and the mouth, which leaves tunnels there from front to back."""
    first = GRID.indices(MEAN_SKELETON.joints[HUMAN.indices("Neck")])[0, 1]
    for layer in np.moveaxis(density[:, first:], 2, 0):
        inside = binary_erosion(binary_fill_holes(binary_closing(layer > 0.5, iterations=2)))
        layer[inside] = 1
    return density


def _median_face(people: list[Person]) -> MeanFace:
    """Of them and their mirror images, with the tips of their noses together. Hair only adds to a radius."""
    scans = np.array([_scan(person.mesh, person.face[0]) for person in people if person.face is not None])
    scans = np.vstack([scans, scans[:, :, ::-1]])
    tints = scans[..., 1:] / np.median(scans[:, cheeks(), 1:], axis=1)[:, None, None].clip(0.02)
    return MeanFace(gaussian_filter(np.quantile(scans[..., 0], RADIUS_QUANTILE, axis=0), 0.6), np.median(tints, axis=0))


def _scan(mesh: Mesh, nose: Vector) -> Float[np.ndarray, "row column 4"]:
    """The outermost radius and its colour, from rasterising the head unrolled."""
    points, camera = mesh.vertices - nose + NOSE, Camera(SIDE, SIDE, SIDE)
    cells, radii = scan_cells(points), np.hypot(points[:, 0], points[:, 2])
    # Vertices behind the camera are not drawn, which leaves out the faces across the seam at the back.
    depths = np.where(np.abs(cells[:, 0] / SIDE - 0.5) < 0.62, 10 - radii, -1)
    fragments = rasterise(replace(mesh, vertices=camera.rays(cells) * depths[:, None]), camera)
    return fragments.image(np.hstack([fragments.interpolate(radii[:, None]), albedo(mesh, fragments)]))
