from dataclasses import replace

import numpy as np

from fourd_core.pipelines.grading import unsure_limbs
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import HUMAN_PRIOR
from tests.bodies import tracks_of


def test_legs_are_a_guess_if_they_are_in_view_and_unsure_but_not_if_they_are_out_of_view():
    person = NamedSkeleton(HUMAN_PRIOR, HUMAN_PRIOR.joints)
    clear, legs = tracks_of(person, person.rest_poses(2)), np.char.find(HUMAN.joints, "Leg") >= 0
    legs[HUMAN.indices("LeftFoot", "RightFoot")] = True
    unsure = replace(clear, confidences=np.where(legs, 0.1, clear.confidences))
    cut_off = replace(unsure, in_view=clear.in_view & ~legs)
    assert list(map(unsure_limbs, (clear, unsure, cut_off))) == [None, "legs", None]


def test_sure_shoulders_do_not_hide_unsure_elbows_and_wrists():
    person = NamedSkeleton(HUMAN_PRIOR, HUMAN_PRIOR.joints)
    clear = tracks_of(person, person.rest_poses(2))
    lower_arms = np.isin(HUMAN.joints, ("LeftForeArm", "RightForeArm", "LeftHand", "RightHand"))
    tracks = [replace(clear, confidences=np.where(lower_arms, each, clear.confidences)) for each in (0.35, 0.6)]
    assert list(map(unsure_limbs, tracks)) == ["arms", None]
