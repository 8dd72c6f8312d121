import numpy as np
import pytest

from fourd_core.geometry.crop import crop_subject
from fourd_core.geometry.rotations import from_rotation_vectors
from fourd_core.joints.estimator import JointEstimator
from fourd_core.joints.upright import upright_rolls
from fourd_core.skeleton.body_plans import HUMAN
from tests.clips import CAMERA, walk
from tests.close_ups import WEBCAM, WHOLE, filmed, waving


def rolls_of(backbone, pictures, camera):
    estimator = JointEstimator(backbone, 1)

    def crop(frame, roll):
        return backbone.crop(pictures[frame][..., :3], pictures[frame][..., 3] > 127, camera, roll)

    rolls = upright_rolls(lambda frame, roll: estimator.read(crop(frame, roll)), np.arange(len(pictures)) / 4)
    return rolls, estimator.read(last := crop(len(pictures) - 1, rolls[-1])).in_camera_frame(last)[0]


def test_a_rolled_crop_is_the_level_one_turned():
    image, mask = np.ascontiguousarray(walk().pictures[0][..., :3]), walk().masks[0]
    level, rolled = (crop_subject(image, mask, CAMERA, 64, 0.1, roll).alpha > 127 for roll in (0, np.pi / 2))
    assert (np.rot90(level) == rolled).mean() > 0.99


def test_a_person_who_turns_head_over_heels_is_stood_upright_without_a_jump(backbone, data):
    leans = np.array([0, 1.2, 2.4, 3.6])
    shots = [filmed(waving(data)[:1], WHOLE, from_rotation_vectors(np.array([0, 0, -lean]))) for lean in leans]
    rolls, joints = rolls_of(backbone, [pictures[0] for pictures, _ in shots], WEBCAM)
    assert rolls[0] == 0 and rolls == pytest.approx(leans, abs=0.25)
    found, truth = (WEBCAM.project(x[HUMAN.rows])[:, :2] for x in (joints, shots[-1][1][0].joints))
    assert np.linalg.norm(found - truth, axis=1).mean() < 6


def test_other_subjects_stay_level(backbone):
    assert not rolls_of(backbone, [np.rot90(picture, 2).copy() for picture in walk().pictures[:2]], CAMERA)[0].any()
