import numpy as np
import pytest

from fourd_core.actions.data.colour_video import mean_body
from fourd_core.actions.data.posed_body import facing_forwards
from fourd_core.actions.training.joint_readings import JointReadings
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.motion_library import read_motion_library
from fourd_core.pipelines.person import RenderReader
from fourd_core.progress import silent
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.everyday.sampler import EverydaySampler
from fourd_core.synthetic.motion.performances import Performers
from fourd_core.synthetic.rendering.performances import render_performance
from tests.performances import performance

pytestmark = pytest.mark.slow


def test_a_rendered_performance_is_read_as_it_was_played(data, rng):
    jacks, person = performance("jumping jacks", 1), Person.of(read_character(Performers.of(data, "test").people[0]))
    hands = HUMAN.indices("LeftHand", "RightHand")
    heights = (jacks.positions[:, hands] - jacks.positions[:, :1])[..., 1].mean(axis=1)
    frames = [heights.argmin(), heights.argmax()]
    renders = render_performance(person, jacks.rotations[frames], np.eye(3), True, rng)
    read = facing_forwards(RenderReader().read(renders, np.array([0.0, 1.0])).positions, 1)
    assert (read[:, hands] - read[:, :1])[..., 1].mean(axis=1) == pytest.approx(heights[frames], abs=0.2)


def test_readings_are_kept_and_come_back_the_same(data, tmp_path):
    sampler = EverydaySampler(read_motion_library(data, "test"), mean_body().surface.joints, 0)
    people = Performers.of(data, "test").people
    [(action, [first])] = JointReadings(sampler, people, 1, tmp_path).by_action(silent).items()
    [shard] = tmp_path.glob("*/*.safetensors")
    written = shard.stat().st_mtime_ns
    [second] = JointReadings(sampler, people, 1, tmp_path).by_action(silent)[action]
    assert shard.stat().st_mtime_ns == written
    np.testing.assert_array_equal(first.positions, second.positions)
    assert len(first.positions) == len(first.times)
    assert 0 <= first.peaks.min() <= first.peaks.max() <= 3.001
