from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from fourd_core import RigSettings
from fourd_core.geometry.camera import orbit_rotation
from fourd_core.geometry.mesh import Mesh
from fourd_core.progress import silent
from fourd_core.rigging import choice
from fourd_core.rigging.choice import choose_rig
from fourd_core.rigging.named.spin import measure_spins
from fourd_core.rigging.named.templates import template_for
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import QUADRUPED_PRIOR
from tests.bodies import observed, swinging, tracks_of
from tests.rigging.coarse import fit_coarsely
from tests.rigging.dressing import HAIR, PERSON, carrying, color_at, dressed, filmed

pytestmark = pytest.mark.slow
SETTINGS = RigSettings(faces=2500, texture_size=256)


@pytest.fixture(scope="module")
def turning():
    """A person with a backpack turns right round. The joints are noisy, and in frame 5 they have no confidence."""
    body = carrying(dressed(), "Spine2", (0, 1.35, -0.27), (0.3, 0.45, 0.3))
    meshes, clip, tracks = filmed(body, swinging(PERSON, 10, turn=2 * np.pi))
    noise = np.random.default_rng(0).normal(0, (0.02, 0.02, 0.05), tracks.positions.shape)
    tracks.confidences[5] = 0.05
    return meshes, choose_rig(clip, replace(tracks, positions=tracks.positions + noise), SETTINGS, silent)


def test_it_rests_in_a_t_pose_on_the_floor_and_only_its_root_translates(turning):
    asset = turning[1].asset
    assert (asset.names, turning[1].reason) == (list(HUMAN.joints), "The subject looks like a person.")
    assert asset.mesh.bounds[:, 1] == pytest.approx([0, 2], abs=0.1) and asset.mesh.bounds[0, 1] == pytest.approx(0)
    arm, hand, foot, toe = asset.joints[HUMAN.indices("LeftArm", "LeftHand", "LeftFoot", "LeftToe_End")]
    assert hand - arm == pytest.approx([0.6, 0, 0], abs=0.06)
    assert toe[2] > foot[2]
    assert asset.motion.translations[:, 1:] == pytest.approx(np.tile(asset.offsets[1:], (10, 1, 1)), abs=1e-6)
    assert trimesh.Trimesh(asset.mesh.vertices, asset.mesh.faces).is_watertight
    assert asset.weights.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_each_vertex_follows_its_own_place_through_the_turn(turning):
    meshes, rig = turning
    nearest = KDTree(meshes[0].vertices).query(rig.asset.pose(0).vertices)[1]
    for frame, truth in enumerate(meshes):
        assert np.linalg.norm(rig.asset.pose(frame).vertices - truth.vertices[nearest], axis=1).mean() < 0.09
    assert rig.mean_iou > 0.88
    assert np.flatnonzero(rig.lost).tolist() == [5]


def test_the_backpack_survives_and_the_arms_are_free(turning):
    x, y, z = turning[1].asset.mesh.vertices.T
    assert z.min() == pytest.approx(-0.42, abs=0.08)
    assert not ((np.abs(x) > 0.3) & (y > 1) & (y < 1.45)).any()


def test_what_is_never_seen_is_shorts_and_hair_and_never_a_second_face(monkeypatch):
    fit_coarsely(monkeypatch)
    _, clip, tracks = filmed(dressed(), swinging(PERSON, 2))
    asset = choose_rig(clip, tracks, SETTINGS, silent).asset
    seen = {
        name: color_at(asset, point) for name, point in {"shorts": (0.1, 0.92, 0.2), "eyes": (0, 1.88, 0.2)}.items()
    }
    assert color_at(asset, (0.1, 0.92, -0.2)) == pytest.approx(seen["shorts"], abs=0.12)
    assert color_at(asset, (0.1, 1.35, -0.2)) == pytest.approx(color_at(asset, (0.1, 1.35, 0.2)), abs=0.15)
    assert seen["eyes"].argmax() == 1
    assert color_at(asset, (0, 1.88, -0.2)) == pytest.approx(HAIR, abs=0.15)


@pytest.mark.parametrize("turn", [-0.15, 0.15])
def test_the_flow_shows_which_way_the_trunk_turns(turn, rng):
    body = template_for(PERSON)
    spotted = replace(body, mesh=replace(body.mesh, colors=rng.random(body.mesh.vertices.shape)))
    _, clip, tracks = filmed(spotted, swinging(PERSON, 5, turn=4 * turn))
    assert (measure_spins(clip, tracks) / turn > 0.1).all()


def test_a_thin_horn_that_reaches_over_the_back_is_no_rider_and_moves_with_the_head(monkeypatch):
    fit_coarsely(monkeypatch)
    skeleton = NamedSkeleton(QUADRUPED_PRIOR, 0.8 * QUADRUPED_PRIOR.joints)
    upright = carrying(template_for(skeleton), "head", (0, 1.35, 0.72), (0.05, 0.65, 0.05))
    horned = carrying(upright, "head", (0, 1.65, 0.4), (0.05, 0.05, 0.68))
    poses = swinging(skeleton, 3)
    poses.root_rotations[:] = orbit_rotation(90, 0)
    asset = choose_rig(*filmed(horned, poses)[1:], RigSettings(faces=2000, texture_size=128), silent).asset
    tip = asset.mesh.vertices[:, 1].argmax()
    assert asset.mesh.vertices[tip, 1] > asset.joints[asset.names.index("head"), 1] + 0.5
    assert asset.names[asset.influences[tip, 0]] == "head"


def test_a_rider_keeps_the_generic_rig():
    skeleton = NamedSkeleton(QUADRUPED_PRIOR, 0.8 * QUADRUPED_PRIOR.joints)
    ridden = carrying(template_for(skeleton), "spine", (0, 1.2, 0), (0.25, 0.7, 0.2))
    _, clip, tracks = filmed(ridden, swinging(skeleton, 2, turn=0.1))
    rig = choose_rig(clip, tracks, RigSettings(faces=600, texture_size=128), silent)
    assert (rig.asset.plan, rig.reason) == (None, "The animal carries something tall, such as a rider.")


def test_a_subject_that_no_named_body_fits_keeps_the_generic_rig_unless_one_is_asked_for(monkeypatch):
    fit_coarsely(monkeypatch)
    ring = trimesh.creation.torus(0.8, 0.12)
    clip = observed([Mesh(ring.vertices.astype(np.float32), ring.faces.astype(np.int32))])
    tracks, small = tracks_of(PERSON, swinging(PERSON, 1)), RigSettings(faces=600, texture_size=128)
    rig = choose_rig(clip, tracks, small, silent)
    assert rig.asset.plan is None
    assert rig.reason.startswith("A generic rig fits the clip better than a human one")
    asked = choose_rig(clip, tracks, replace(small, skeleton="human"), silent)
    assert (asked.asset.plan, asked.lost.tolist()) == (HUMAN, [True])


def test_a_rig_that_overrules_unsure_joints_is_not_lost(monkeypatch):
    fit_coarsely(monkeypatch)
    _, clip, tracks = filmed(dressed(), swinging(PERSON, 2))
    guessed = np.isin(HUMAN.joints, ("LeftFoot", "RightFoot"))
    positions, confidences = tracks.positions + guessed[:, None] * (0, 0, 2.0), tracks.confidences - 0.98 * guessed
    rig = choose_rig(clip, replace(tracks, positions=positions, confidences=confidences), SETTINGS, silent)
    assert (rig.asset.plan, rig.lost.any()) == (HUMAN, False)


@pytest.mark.parametrize(
    ("toy", "probability", "generic_gain", "plan"),
    [
        (True, 1.0, 3.0, None),
        (True, 1.0, 0.5, HUMAN),
        (True, 0.75, 0.5, None),
        (False, 0.5, 0.5, None),
        (False, 0.75, 3.0, HUMAN),
    ],
)
def test_a_toy_or_a_doubtful_person_keeps_the_generic_rig_only_if_its_renders_are_better(
    turning, monkeypatch, toy, probability, generic_gain, plan
):
    def scoring(psnr, **changes):
        qualities = [replace(quality, psnr=psnr) for quality in turning[1].qualities]
        return lambda *_: replace(turning[1], qualities=qualities, **changes)

    monkeypatch.setattr(choice, "_named", scoring(17, toy=toy))
    monkeypatch.setattr(choice, "_generic", scoring(17 + generic_gain, asset=replace(turning[1].asset, plan=None)))
    _, clip, tracks = filmed(dressed(), swinging(PERSON, 2))
    tracks = replace(tracks, plan_probabilities=np.full(2, probability))
    assert choose_rig(clip, tracks, SETTINGS, silent).asset.plan is plan
