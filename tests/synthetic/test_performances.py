from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from fourd_core.actions.data.depth import unproject_depth
from fourd_core.actions.model.config import PRESETS
from fourd_core.actions.model.supervised import BODY_PARTS, tube_targets
from fourd_core.actions.training.synthetic_clips import ACTIONS, SyntheticClips
from fourd_core.formats.characters import list_motions, list_people
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.motion_library import read_motion_library
from fourd_core.geometry.camera import Camera
from fourd_core.render.raster import depth_peel
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.improvisation import improvise
from fourd_core.synthetic.motion.library import LibrarySampler
from fourd_core.synthetic.motion.performances import Performers
from fourd_core.synthetic.motion.posing import ARMS, FEET, FOREARMS, SIDES, world_rotations
from fourd_core.synthetic.sensors.kinect import BodySurface, Sensor, scan

PHASES = np.linspace(0, 1, 16)


@pytest.fixture(scope="module")
def performers(data):
    everyone = Performers.of(data)
    return replace(everyone, people=everyone.people[:2], motions=everyone.motions[-3:])


def perform(performers, number, style):
    return performers.perform(number, performers.bodies[0].joints, PHASES, np.random.default_rng(style))


def test_only_training_people_and_motions_perform(data):
    performers = Performers.of(data)
    others = {entry.path for entry in list_people(data) + list_motions(data) if entry.split != "train"}
    assert others
    assert not others & {*performers.people, *performers.motions}


@pytest.mark.parametrize("seed", range(8))
def test_the_arms_reach_their_targets(seed):
    controls = improvise(np.random.default_rng(seed), np.random.default_rng(seed + 1), PHASES)
    rotations = world_rotations(replace(controls, trunk=0 * controls.trunk))
    reached = np.matvec(rotations[:, ARMS] + rotations[:, FOREARMS], SIDES * (0.5, 0, 0))
    np.testing.assert_allclose(reached * SIDES, controls.hands, atol=1e-6)


def test_two_performances_of_an_action_differ_but_less_than_two_actions(performers):
    first, second = (np.array([perform(performers, n, [n, style])[1].ravel() for n in range(24)]) for style in (0, 1))
    distances = np.linalg.norm(first[:, None] - second, axis=-1)
    assert distances.diagonal().min() > 0.1
    assert (distances.argmin(axis=1) == np.arange(24)).mean() > 0.6
    assert np.median(first.reshape(24, 16, -1, 3)[:, :, FEET, 1].min(axis=2)) < 0.15


def test_the_library_replaces_every_fourth_action_and_has_shards_of_its_own(performers, data, tmp_path):
    mixed = replace(performers, library=LibrarySampler(read_motion_library(data, "test")))
    before, after = (np.array([perform(each, n, n)[1] for n in range(9)]) for each in (performers, mixed))
    assert np.flatnonzero((before != after).any(axis=(1, 2, 3))).tolist() == [0, 4, 8]
    np.testing.assert_allclose(after[::4, :, :, 1].min(axis=2), 0, atol=1e-6)
    plain, own = (SyntheticClips(each, PRESETS["small"], 4, tmp_path).fingerprint for each in (performers, mixed))
    assert plain != own


def test_a_scan_is_what_the_rasteriser_sees(performers, rng):
    person, sensor = Person.of(read_character(performers.people[0])), Sensor(Rotation.from_euler("y", 0.6))
    rotations, positions = (each[8:9] for each in perform(performers, 3, 0))
    scanned = scan(BodySurface.of(person), rotations, positions, sensor, 900, rng)[0] - (0, 0, sensor.distance)

    moved = np.einsum("jab,vjb->vja", rotations[0], person.mesh.vertices[:, None] - person.joints) + positions[0]
    vertices = sensor.view(np.einsum("vj,vja->va", person.weights, moved)) - (0, 0, sensor.distance)
    depth = depth_peel(person.mesh.with_vertices(vertices), Camera(320, 320, 360.0)).depths[..., 0]
    rendered = unproject_depth(np.nan_to_num(depth, posinf=0), 360.0)
    assert np.quantile(KDTree(rendered).query(scanned)[0], 0.9) < 0.015
    assert np.quantile(KDTree(scanned).query(rendered)[0], 0.95) < 0.04


def test_a_batchs_joints_lie_in_its_points_and_come_back_from_disk(performers, tmp_path):
    def batch(clips):
        return clips.batch(step=0, size=4, seed=0, device=torch.device("cpu"))

    made = batch(SyntheticClips(performers, PRESETS["small"], 4, tmp_path))
    assert made.actions.tolist() == [n % ACTIONS for n in range(4)]
    assert torch.cdist(made.joints, made.clips).amin(dim=-1).median() < 0.07
    unread = replace(performers)
    torch.testing.assert_close(vars(batch(SyntheticClips(unread, PRESETS["small"], 4, tmp_path))), vars(made))
    assert "bodies" not in vars(unread)


def test_a_tube_gets_its_nearest_body_part_and_that_parts_motion(performers):
    joints = torch.tensor(performers.bodies[0].joints).float().repeat(1, 2, 1, 1)
    elbow, wrist, knee, ankle = HUMAN.indices("LeftForeArm", "LeftHand", "RightLeg", "RightFoot")
    joints[0, 0, wrist, 1] -= 0.1
    anchors = torch.stack([joints[0, 1, [elbow, wrist]].mean(dim=0), joints[0, 1, [knee, ankle]].mean(dim=0)])
    parts, motion = tube_targets(anchors[None, None] + torch.tensor([0, 0, 0.01]), joints)
    assert [BODY_PARTS[part] for part in parts.flatten()] == [("LeftForeArm", "LeftHand"), ("RightLeg", "RightFoot")]
    torch.testing.assert_close(motion[0, 0], torch.tensor([[0, 0.05, 0], [0, 0, 0]]), atol=0.005, rtol=0)
