import numpy as np
import pytest
import trimesh

from fourd_core.animation.retargeting.display_base import find_display_base
from fourd_core.geometry.mesh import Mesh, concatenate_meshes
from fourd_core.geometry.surface import iso_surface


def box(size, bottom, x=0.0):
    made = trimesh.creation.box(size)
    return Mesh(made.vertices + (x, bottom + size[1] / 2, 0), np.array(made.faces))


def robot(foot=(0.15, 0.1, 0.3)):
    """In pieces, with flat feet."""
    legs = [each for x in (-0.25, 0.25) for each in (box(foot, 0, x), box((0.1, 0.6, 0.1), 0.1, x))]
    return concatenate_meshes([*legs, box((0.7, 1.1, 0.3), 0.7)])


FLOOR = Mesh(np.array([[-9.0, 0, -9], [-9, 0, 9], [9, 0, 9], [9, 0, -9]]), np.array([[0, 1, 2], [0, 2, 3]]))
BASES = {
    "a slab": [box((1, 0.06, 1), -0.06)],
    "a slab that the feet sink into": [box((1, 0.06, 1), -0.04)],
    "a plinth in steps": [box((0.8, 0.7, 0.6), -0.7), box((1.2, 0.1, 1.2), -0.8)],
    "a floor": [FLOOR],
    "none": [],
}


@pytest.mark.parametrize("name", BASES)
def test_a_base_in_its_own_pieces_is_found_whole(name):
    found = find_display_base(concatenate_meshes([figure := robot(), *BASES[name]]).transformed(37.0, np.ones(3)))
    assert not found[: len(figure.faces)].any()
    assert found[len(figure.faces) :].all()


def test_huge_flat_feet_are_no_base():
    assert not find_display_base(robot(foot=(0.45, 0.1, 0.8))).any()


@pytest.mark.parametrize("has_base", [True, False])
def test_a_base_that_is_one_surface_with_the_figure_is_cut_off_at_its_top(has_base):
    field = np.ones((24, 44, 16), np.float32)
    field[8:16, 22:, 6:10] = field[8:11, 3:22, 6:10] = field[13:16, 3:22, 6:10] = -1
    field[1:-1, :3, 1:-1] = -1 if has_base else 1
    mesh = iso_surface(field)
    assert (find_display_base(mesh) == (has_base & (mesh.vertices[mesh.faces, 1].max(axis=1) <= 2.5))).all()
