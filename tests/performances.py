"""Recordings of the mean body's written actions."""

import numpy as np

from fourd_core.actions.data.colour_video import mean_body
from fourd_core.actions.data.recordings import Recording, Sighting
from fourd_core.synthetic.motion.everyday.written import perform

FPS = 15


def performance(action, count=1, seed=2, pause=0.4):
    return perform(action, count, mean_body().surface.joints, np.random.default_rng([seed, 99]), pause)[1]


def scanned(*performances, legs_in_view=None):
    """One after another. Given `legs_in_view`, it is as from a colour video."""
    positions = np.vstack([each.positions for each in performances])
    person = None if legs_in_view is None else Sighting(positions[..., :2], legs_in_view)
    return Recording(mean_body().scan(positions, 512, np.random.default_rng(0)), np.arange(len(positions)), FPS, person)
