import numpy as np
import pytest

from fourd_core.backbones.view_fitting import Viewpoint, fit_viewpoint, to_camera_frame
from fourd_core.geometry.camera import look_rotation, orbit_rotation
from fourd_core.geometry.mesh import subject_scale
from fourd_core.render.raster import depth_peel
from fourd_core.synthetic.bodies.creatures import creature
from tests.clips import CAMERA, iou


@pytest.fixture(scope="module")
def horse():
    """As TripoSG would make it: facing +Z and filling its box."""
    character = creature("horse", cells=50)
    mesh = character.pose(character.animations[0], 0.2)
    return mesh.transformed(translation=-mesh.bounds.mean(axis=0)).transformed(subject_scale(mesh.bounds[None]))


def seen(tiny, mesh, view, place=(0.9, -0.5, -8)):
    rotation = look_rotation(np.array(place)) @ orbit_rotation(view.azimuth, view.elevation)
    mask = depth_peel(mesh.transformed(rotation, np.array(place)), CAMERA).faces[..., 0] >= 0
    return tiny.crop(np.zeros((*mask.shape, 3), np.uint8), mask, CAMERA), mask


@pytest.mark.parametrize("view", [Viewpoint(52, 12), Viewpoint(-85, 3), Viewpoint(-33, 27)])
def test_a_shape_is_rotated_and_scaled_onto_its_mask(tiny, horse, view):
    crop, mask = seen(tiny, horse, view)
    found = fit_viewpoint(horse, crop, None)
    assert (found.azimuth, found.elevation) == pytest.approx((view.azimuth, view.elevation), abs=8)
    assert (
        iou(depth_peel(to_camera_frame(horse, found, crop).transformed(crop.rotation), CAMERA).faces[..., 0] >= 0, mask)
        > 0.85
    )


@pytest.mark.slow
def test_a_subject_that_turns_away_is_followed_and_a_still_one_does_not_jitter(tiny, horse):
    found = None
    for azimuth in range(80, 150, 15):
        found = fit_viewpoint(horse, seen(tiny, horse, Viewpoint(azimuth, 10))[0], found)
    assert found.azimuth == pytest.approx(140, abs=8)
    assert fit_viewpoint(horse, seen(tiny, horse, found, (0.91, -0.5, -8))[0], found) == found
