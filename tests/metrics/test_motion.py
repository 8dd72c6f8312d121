from dataclasses import astuple

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourd_core.metrics.motion import motion_scores
from tests.clips import ball, walk


def scores(ours, theirs):
    return motion_scores(ours, theirs, 500)


def test_any_rotation_and_a_stretch_are_aligned_away():
    truth = [mesh.centred(1) for mesh in walk().meshes[:1]]
    floor = astuple(scores(truth, truth))
    for rotation in Rotation.random(3, random_state=0).as_matrix():
        warp = np.diag([44, 36, 48]) @ rotation
        assert astuple(scores([mesh.transformed(warp, 9.0) for mesh in truth], truth)) == pytest.approx(floor, rel=0.3)


def test_by_default_the_floor_is_that_of_100000_samples_in_the_truths_unit():
    """The nearest of n random points on an area A is at √(A / n) / 2, and the two directions are summed."""
    truth = walk().meshes[0].transformed(50.0)
    assert motion_scores([walk().meshes[0]], [truth]).cd_3d == pytest.approx(np.sqrt(truth.area() / 1e5), rel=0.15)


def test_only_cd_4d_sees_a_drift():
    drifting = scores([ball(), ball(centre=(1, 0, 0))], [ball(), ball()])
    assert drifting.cd_3d < 0.08 < 0.4 < drifting.cd_4d


def test_only_cd_m_sees_a_surface_that_slides():
    spun = scores([ball(), ball().transformed(np.diag([-1.0, 1, -1]))], [ball(), ball()])
    assert spun.cd_4d < 0.08
    assert spun.cd_m == pytest.approx(np.pi / 2, abs=0.08), "Twice the mean of 0, and twice a point's usual radius."
