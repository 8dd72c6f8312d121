"""The parts of a named rig that are modelled or painted after the fit, given the true body and poses."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from scipy.sparse.csgraph import connected_components

from fourd_core.formats.characters import list_people
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.surface import neighbour_mean
from fourd_core.progress import silent
from fourd_core.rigging.held import holds_something
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.details import finish_body
from fourd_core.rigging.named.face import MIN_MATCH, register_face, usual_face
from fourd_core.rigging.named.magnification import Magnification, Warp
from fourd_core.rigging.named.matches import FrameTarget
from fourd_core.rigging.named.mean_face import NOSE
from fourd_core.rigging.named.remeshing import EVERYWHERE, remesh
from fourd_core.rigging.named.skirt import find_hem, with_skirt
from fourd_core.rigging.named.templates import template_for
from fourd_core.rigging.texture.named import paint_body
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import HUMAN_PRIOR, QUADRUPED_PRIOR
from fourd_core.skeleton.unseen_joints import standing_angles
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.bodies.pets import CATS, random_pet
from tests.bodies import observed
from tests.rigging.dressing import PERSON, SHORTS, SKIN, carrying, color_at, dressed, filmed

pytestmark = pytest.mark.slow


def still(skeleton, count=2, centre=(0, 1, 0), angles=0.0):
    poses = skeleton.rest_poses(count)
    return replace(poses, translations=poses.translations - centre, angles=poses.angles + angles)


def test_a_warp_enlarges_its_balls_and_is_undone_exactly(rng):
    warp = Warp.of([Magnification(np.array([x, 0, 0]), 0.1, 2.5) for x in (-0.8, 0.7)])
    points = rng.uniform(-1, 1, (500, 3))
    assert warp.undo(warp.apply(points)) == pytest.approx(points, abs=1e-6)
    assert np.diff(warp.apply(np.array([[0.69, 0, 0], [0.71, 0, 0]])), axis=0)[0, 0] == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize("error", [(0.02, 0.015, 0), (-0.015, -0.025, 0)])
def test_the_face_is_found_where_the_picture_has_it(data, error):
    person = Person.of(read_character(next(entry.path for entry in list_people(data) if entry.split == "validation")))
    body = Body(NamedSkeleton(HUMAN_PRIOR, 3 * person.joints), person.mesh.transformed(3), person.weights)
    poses = still(body.skeleton, 1, 3 * person.face[0])
    (pose,), clip, usual = body.skeleton.frame_poses(poses), filmed(body, poses)[1], usual_face(body)
    face, score = register_face(replace(usual, origin=usual.origin + 3 * np.array(error)), pose, clip.observations(0))
    assert score > MIN_MATCH
    assert face.to_body(NOSE)[:2] / 3 == pytest.approx(person.face[0, :2], abs=0.012)


@pytest.fixture(scope="module")
def finished():
    """With a hat, whose brim reaches further forwards than the nose."""
    body, poses = carrying(dressed(), "Head", (0, 1.95, 0.03), (0.3, 0.05, 0.4)), still(PERSON)
    return finish_body(filmed(body, poses)[1], None, body, poses, EVERYWHERE, 6000)


def test_a_finished_head_has_a_nose_and_a_chin_and_keeps_its_hat(finished):
    body, _, portrait = finished
    assert len(body.mesh.faces) <= 6000 and trimesh.Trimesh(body.mesh.vertices, body.mesh.faces).is_watertight
    x, y, z = portrait.face.from_body(body.mesh.sample(200_000, np.random.default_rng(0))).T
    nose, cheek, chin, throat = (
        z[np.hypot(x - across, y - up) < 0.007].max() for across, up in ((0, 0), (0.04, 0), (0, -0.06), (0, -0.105))
    )
    assert nose > cheek + 0.02 and chin > throat + 0.025
    assert body.mesh.vertices[body.mesh.vertices[:, 1] > 1.92, 2].max() == pytest.approx(0.23, abs=0.02)


@pytest.mark.parametrize("side", ["Left", "Right"])
def test_a_hand_has_five_digits_and_its_right_length(finished, side):
    mesh, wrist = finished[0].mesh, PERSON.joints[HUMAN.joints.index(f"{side}Hand")]
    along, _, forwards = ((mesh.vertices - wrist) * (np.sign(wrist[0]), 1, 1)).T
    digits = np.flatnonzero((along > 0.13) | ((along > 0) & (along < 0.1) & (forwards > 0.052)))
    assert connected_components(neighbour_mean(mesh)[digits][:, digits])[0] == 5
    assert along.max() == pytest.approx(0.17, abs=0.025)


def test_a_body_with_a_cartoons_head_is_not_lifelike():
    joints = PERSON.joints.copy()
    joints[HUMAN.indices("HeadTop_End"), 1] += 0.4
    assert template_for(PERSON).lifelike and not template_for(NamedSkeleton(HUMAN_PRIOR, joints)).lifelike


def hem_of(body):
    poses = still(PERSON, angles=standing_angles())
    joints, axes = HUMAN_PRIOR.degrees_of_freedom
    poses.angles[:, np.isin(joints, HUMAN.indices("LeftUpLeg", "RightUpLeg")) & (axes == 2)] = 0.06, -0.06
    clip = filmed(body, poses)[1]
    return find_hem(body, [(pose, FrameTarget(clip.observations(0))) for pose in PERSON.frame_poses(poses)])


def test_a_skirt_is_told_from_trousers_and_from_wide_shorts():
    skirted = carrying(dressed(), "Hips", (0, 0.85, 0), (0.42, 0.4, 0.3))
    assert hem_of(skirted) == pytest.approx(0.8, abs=0.12)
    assert hem_of(dressed()) is None
    crease = np.abs(skirted.mesh.vertices[:, :1]) < 0.02
    assert (
        hem_of(replace(skirted, mesh=replace(skirted.mesh, colors=skirted.mesh.colors * np.where(crease, 0.4, 1))))
        is None
    )


def test_a_skirt_is_one_piece_and_each_leg_moves_its_side():
    body = remesh(with_skirt(template_for(PERSON), 0.9), 2000)
    assert len(trimesh.Trimesh(body.mesh.vertices, body.mesh.faces).section((0, 1, 0), (0, 0.7, 0)).discrete) == 1
    x, y, _ = body.mesh.vertices.T
    for side, sign in (("Left", 1), ("Right", -1)):
        leg = HUMAN.indices(*HUMAN.subtree(f"{side}UpLeg"))
        assert body.weights[(sign * x > 0.1) & (np.abs(y - 0.68) < 0.08)][:, leg].sum(axis=1).mean() > 0.8


def test_a_hand_that_is_fitted_beside_its_place_is_not_painted_on_the_hip():
    body, poses = dressed(), still(PERSON, angles=standing_angles())
    meshes, _, _ = filmed(carrying(body, "Hips", (0.17, 0.92, 0.13), (0.07, 0.12, 0.04), SKIN), poses)
    texture, _ = paint_body(observed(meshes), body, poses, None, 256, silent)
    painted = SimpleNamespace(mesh=body.mesh.textured(texture))
    assert color_at(painted, (0.17, 0.92, 0.08)) == pytest.approx(SHORTS, abs=0.2)


def test_a_cat_that_faces_the_camera_gets_its_ears_from_the_mask():
    cat = random_pet(CATS, np.random.default_rng(0), 70)
    skeleton = NamedSkeleton(QUADRUPED_PRIOR, cat.joints)
    poses = still(skeleton, centre=(0, 0.9, 0.6))
    clip = filmed(Body(skeleton, cat.mesh, cat.weights), poses)[1]
    landmarks = np.array([cat.face - (0, 0.9, 0.6) + (0.03, -0.05, 0)] * 2)
    body, _, portrait = finish_body(clip, landmarks, template_for(skeleton), poses, EVERYWHERE, 2000)
    assert portrait.position is not None
    for tip in cat.face[2:]:
        side = body.mesh.vertices[(body.mesh.vertices[:, 0] * tip[0] > 0) & (body.on_head[:, 0] > 0.5)]
        assert side[side[:, 1].argmax(), :2] == pytest.approx(tip[:2], abs=0.07)


@pytest.mark.parametrize(("stick", "in_mask"), [(False, False), (True, False), (True, True)])
def test_a_stick_in_the_hand_is_noticed_even_if_the_mask_lacks_it(stick, in_mask):
    body, poses = dressed(), still(PERSON, 5)
    poses.translations[:, 0] += np.linspace(-0.2, 0.2, 5)
    bare, holding = (
        filmed(each, poses)[1] for each in (body, carrying(body, "LeftHand", (0.92, 1.3, 0), (0.03, 0.6, 0.03)))
    )
    shown = holding if stick else bare

    def observation(frame):
        return replace(shown.observations(frame), mask=(shown if in_mask else bare).observations(frame).mask)

    asset = RiggedAsset(body.mesh, HUMAN.parents, PERSON.joints, *body.skin, PERSON.animation(bare.times, poses), HUMAN)
    assert holds_something(asset, replace(bare, observations=observation)) == stick
