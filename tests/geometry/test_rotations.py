import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from fourd_core.geometry.mesh import normalise
from fourd_core.geometry.rotations import (
    about_y,
    between_keys,
    continuous,
    from_rotation_vectors,
    heading,
    shortest_arc,
    to_matrices,
)


def test_the_shortest_arc_is_scipys(rng):
    starts, ends = rng.normal(size=(2, 20, 3))
    slow = [Rotation.align_vectors(end, start)[0].as_matrix() for start, end in zip(starts, ends, strict=True)]
    assert shortest_arc(starts, ends) == pytest.approx(np.array(slow))


def test_opposite_directions_get_a_half_turn_and_those_with_no_length_no_turn(rng):
    starts = np.vstack([np.eye(3), -np.eye(3), rng.normal(size=(5, 3))])
    assert np.matvec(shortest_arc(starts, -3 * starts), starts) == pytest.approx(-starts)
    for pair in ((starts, starts), (starts, 0 * starts), (0 * starts, starts)):
        assert shortest_arc(*pair) == pytest.approx(np.tile(np.eye(3), (len(starts), 1, 1)))


def test_a_heading_holds_however_far_the_body_is_pitched(rng):
    headings, pitches = rng.uniform(-3, 3, (2, 20))
    rotations = about_y(headings) @ from_rotation_vectors(np.outer(pitches, [1, 0, 0]))
    assert heading(rotations[..., 0]) == pytest.approx(headings)


def test_rotations_between_keys_are_scipys(rng):
    keys, places = normalise(rng.normal(size=(5, 1, 4))), np.append(rng.uniform(0, 4, 20), (0, 2, 4))
    slow = Slerp(range(5), Rotation.from_quat(keys[:, 0]))(places).as_matrix()
    assert to_matrices(between_keys(keys.__getitem__, places))[:, 0] == pytest.approx(slow)


def test_continuous_quaternions_change_only_in_sign(rng):
    given = normalise(rng.normal(size=(30, 2, 4)))
    chosen = continuous(given)
    assert np.array_equal(np.abs(chosen), np.abs(given))
    assert np.vecdot(chosen[1:], chosen[:-1]).min() >= 0
