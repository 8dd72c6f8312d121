from types import SimpleNamespace

import numpy as np
import pytest

from fourd_core import GenerateSettings
from fourd_core.masks.bodies import load_judge
from fourd_core.masks.detached import without_detached
from fourd_core.masks.segmentation import load_models
from fourd_core.progress import silent
from tests.close_ups import WHOLE, filmed, waving

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def person(data):
    (picture,), _ = filmed(waving(data)[:1], WHOLE)
    return np.ascontiguousarray(picture[..., :3]), picture[..., 3] > 127


def tracked_still(image, mask):
    """The last mask of each of three frames, where the tracker holds whatever it starts from."""
    judge, frames = load_judge(load_models(GenerateSettings(), silent)[1]), SimpleNamespace(image=lambda index: image)
    return dict(without_detached({0: mask}, lambda keys: enumerate([*keys.values()] * 3), frames, judge)).values()


def test_a_lamp_that_the_person_has_moved_away_from_leaves_every_frame(person):
    image, body = person
    (top, *_, bottom), left = np.flatnonzero(body.any(axis=1)), np.flatnonzero(body.any(axis=0))[0]
    lamp, side = np.zeros_like(body), (bottom - top) // 4
    lamp[top : top + side, left - 20 - side : left - 20] = True
    image = np.where(lamp[..., None], np.uint8(240), image)
    assert all((mask == body).all() for mask in tracked_still(image, body | lamp))


def test_legs_that_a_desk_parts_from_the_body_stay(person):
    image, body = person
    top, *_, bottom = np.flatnonzero(body.any(axis=1))
    parted = body.copy()
    parted[(top + bottom) // 2 :][: (bottom - top) // 10] = False
    assert all((mask == parted).all() for mask in tracked_still(image, parted))
