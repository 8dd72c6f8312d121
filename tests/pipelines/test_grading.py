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
