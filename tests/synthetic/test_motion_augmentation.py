from dataclasses import replace

import numpy as np
import pytest

from fourd_core.skeleton.character import Animation, AnimationChannel
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.motion.augmentation import AnimationSampler, rms_radius
from fourd_core.synthetic.motion.sampling import ping_pong


@pytest.fixture(scope="module")
def horse():
    return creature("horse", cells=30)


def test_with_no_freedom_a_pose_is_the_animations_own(horse, rng):
    walk = horse.animations[0]
    sampler = AnimationSampler(horse, (walk,))
    own = np.array([horse.pose(walk, time).vertices for time in np.linspace(0, walk.duration, 200)]) / sampler.size

    def deviations(freedom):
        return [np.abs(own - pose.vertices).max(axis=(1, 2)).min() for pose in sampler.sample_poses(3, freedom, rng)]

    assert max(deviations(0)) < 0.03 < 0.1 < min(deviations(1))
    assert rms_radius(sampler.sample_poses(1, 0, rng)[0]) == pytest.approx(1, abs=0.1)


def test_the_held_out_end_is_never_sampled(horse, rng):
    rising = Animation(
        "rise", (AnimationChannel(0, "translation", np.array([0.0, 1]), np.array([[0.0, 0, 0], [0, 1, 0]])),)
    )
    sampler = AnimationSampler(replace(horse, animations=(rising,)), (rising,), share=0.75)
    floor = horse.pose(rising, 0).bounds[0, 1]
    times = [pose.bounds[0, 1] * sampler.size - floor for _ in range(8) for pose in sampler.sample_poses(24, 0, rng)]
    assert 0.7 < max(times) <= 0.7501


def test_ping_pong():
    assert ping_pong(np.arange(8), 2).tolist() == [0, 1, 2, 1, 0, 1, 2, 1]
    assert ping_pong(np.arange(3), 0).tolist() == [0, 0, 0]
