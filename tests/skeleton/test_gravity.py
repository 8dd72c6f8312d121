from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from fourd_core.geometry.camera import orbit_rotation
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.depth_priors import compact_depth_scale, tracks_with_depth_scale, with_folded_legs_in_front
from fourd_core.skeleton.fitting import fit_skeleton
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import HUMAN_PRIOR, QUADRUPED_PRIOR
from fourd_core.skeleton.vertical import directions, level_camera_costs, posture_costs
from tests.bodies import CAMERA, ORIGIN, rays, tracks_of
from tests.characters import posed

PERSON = NamedSkeleton(HUMAN_PRIOR, 2 * HUMAN_PRIOR.joints)
SEATED = {"UpLeg": (-1.5, 0, 0), "Leg": (1.5, 0, 0), "Arm": (0, 0, -1.3)}
ON_THE_GROUND = {"UpLeg": (-1.55, 0, 0), "Arm": (0, 0, -1.3)}


def tracks_from(positions, skeleton=PERSON):
    tracks = tracks_of(skeleton, skeleton.rest_poses(len(positions)))
    return replace(tracks, positions=positions - positions.mean(axis=(0, 1)), contacts=tracks.confidences)


def with_knees(radians):
    bent = {"UpLeg": (-radians / 2, 0, 0), "Leg": (radians, 0, 0), "Foot": (-radians / 2, 0, 0), "Arm": (0, 0, -1.3)}
    return posed(PERSON.joints, bent, bent).in_world(HUMAN.parents)[1]


@pytest.mark.parametrize(("seen", "view", "expected"), [(17, 0, (0, 10)), (60, 0, (52, 62)), (40, 90, (34, 42))])
def test_knees_are_straight_unless_they_are_clearly_bent(seen, view, expected):
    tracks = tracks_from(with_knees(np.radians(seen)) @ orbit_rotation(view, 0).T)
    fit = fit_skeleton(tracks, np.arange(2) / 5, rays(2))
    knee = fit.poses.angles[0, HUMAN_PRIOR.degrees_of_freedom[0] == HUMAN.joints.index("LeftLeg")]
    assert expected[0] < np.degrees(knee) < expected[1]


@pytest.mark.parametrize("pose", [{"Arm": (0, 0, -1.3)}, SEATED, ON_THE_GROUND], ids=["stands", "chair", "ground"])
@pytest.mark.parametrize("elevation", [0, 20])
def test_the_vertical_is_found_from_the_posture(pose, elevation):
    positions, view = posed(PERSON.joints, pose).in_world(HUMAN.parents)[1], orbit_rotation(30, elevation)
    seen = (positions - positions.mean(axis=1)) @ view.T + ORIGIN
    costs = level_camera_costs() + posture_costs(HUMAN, PERSON.joints, seen, np.ones(seen.shape[:2]))
    up = softmax(-costs) @ directions()
    assert np.degrees(np.arccos(up @ view[:, 1] / np.linalg.norm(up))) < 8


def test_a_quadruped_is_shortened_only_if_it_is_seen_end_on_and_keeps_its_picture():
    skeleton = NamedSkeleton(QUADRUPED_PRIOR, QUADRUPED_PRIOR.joints)
    end_on, side_on = (tracks_from(skeleton.joints[None] @ orbit_rotation(a, 0).T, skeleton) for a in (20, 70))
    assert compact_depth_scale(side_on, rays(1)) == 1
    factor = compact_depth_scale(end_on, rays(1))
    assert 0.55 <= factor < 0.85
    before, after = end_on.positions[0], tracks_with_depth_scale(end_on, rays(1), factor).positions[0]
    assert after[:, 2] == pytest.approx(factor * before[:, 2])
    assert CAMERA.project(after + ORIGIN)[:, :2] == pytest.approx(CAMERA.project(before + ORIGIN)[:, :2])


def test_unsure_legs_go_in_front_only_if_they_do_not_hang_down():
    knees = HUMAN.indices("LeftLeg", "RightLeg")
    standing, behind = (
        tracks_from(posed(PERSON.joints, {"UpLeg": (angle, 0, 0)}).in_world(HUMAN.parents)[1]) for angle in (0, 1.2)
    )
    assert with_folded_legs_in_front(behind) is behind
    for tracks in (standing, behind):
        tracks.confidences[:, knees] = 0.1
    assert with_folded_legs_in_front(standing) is standing
    positions = with_folded_legs_in_front(behind).positions[0]
    assert (positions[knees, 2] > positions[0, 2] + 0.3).all()
