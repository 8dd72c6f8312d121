import av
import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from fourd_core.render.raster import depth_peel
from fourd_core.runtime.hub import shipped
from fourd_core.synthetic.bodies.creatures import SPECIES, creature, randomised_creature
from fourd_core.synthetic.bodies.rigid_parts import rigid_character
from fourd_core.synthetic.bodies.shape_augmentation import randomise_shape
from fourd_core.synthetic.motion.gait import Variation
from tests.clips import CAMERA, iou, walk


@pytest.mark.parametrize("species", SPECIES)
def test_creatures_are_closed_and_their_gaits_move_and_loop(species):
    character = creature(species, cells=60)
    rest = character.pose()
    assert trimesh.Trimesh(rest.vertices, rest.faces).is_volume
    assert character.animations
    size = np.ptp(rest.vertices, axis=0).max()
    for gait in character.animations:
        start, later, end = (character.pose(gait, share * gait.duration).vertices for share in (0, 0.3, 1))
        assert np.abs(later - start).max() > 0.02 * size, gait.name
        assert np.abs(end - start).max() < 0.001 * size, gait.name


@pytest.mark.parametrize("species", SPECIES)
def test_a_seed_makes_an_individual(species):
    one, same, other = (creature(species, seed, cells=20).pose() for seed in (1, 1, 2))
    assert np.array_equal(one.vertices, same.vertices)
    assert not np.allclose(one.bounds, other.bounds, rtol=0.01)


@pytest.mark.parametrize("species", SPECIES)
def test_a_toy_has_other_proportions_and_is_the_same_on_both_sides(species, rng):
    usual = SPECIES[species](Variation(rng, variety=0.0)).body
    body = randomise_shape(usual, 1.0, rng)
    assert body.names == usual.names
    assert not np.allclose(body.joints, usual.joints, atol=0.01)
    mesh = rigid_character(body, rng).pose()
    assert mesh.volume() > 0
    assert KDTree(mesh.vertices).query(mesh.vertices * (-1, 1, 1))[0].max() < 0.01


def test_randomised_creatures_move(rng):
    for species in SPECIES:
        character = randomised_creature(species, rng, cells=30)
        (gait,) = character.animations
        assert np.abs(character.pose(gait, 0.3 * gait.duration).vertices - character.pose(gait).vertices).max() > 0.02


def test_rendering_gives_the_truth_in_the_camera_frame():
    for mesh, mask in zip(walk().meshes, walk().masks, strict=True):
        assert iou(depth_peel(mesh, CAMERA).faces[..., 0] >= 0, mask) > 0.95


@pytest.mark.parametrize("species", ["horse", "dog", "alligator", "parrot", "person", "webcam"])
def test_browsers_play_the_demos(species):
    with av.open(str(shipped("demos") / f"{species}.mp4")) as file:
        assert (file.streams.video[0].name, file.streams.video[0].pix_fmt) == ("h264", "yuv420p")
