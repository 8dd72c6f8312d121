from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from fourd_core import InputError
from fourd_core.animation.retargeting.neutral_pose import joint_points
from fourd_core.animation.retargeting.skin_weights import bind
from fourd_core.animation.retargeting.texture_merging import with_one_texture
from fourd_core.animation.retargeting.triangulation import VIEWS, JointViews, triangulate
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.mesh import Texture, concatenate_meshes
from fourd_core.pipelines.characters import open_character
from fourd_core.progress import silent
from fourd_core.render.preview import draw_on_cpu
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED
from fourd_core.synthetic.bodies.creatures import SPECIES, creature
from fourd_core.synthetic.motion.gait import Variation
from tests.animation.retargeting.test_display_base import box
from tests.characters import positions, walker
from tests.clips import ball


@pytest.mark.slow
def test_a_still_person_is_rigged_where_it_stands_and_keeps_its_material_but_not_its_base(tmp_path, monkeypatch):
    monkeypatch.setattr("fourd_core.animation.retargeting.triangulation.VIEWS", VIEWS[::2])
    mesh, scene, placement = creature("person", cells=50).pose(), trimesh.Scene(), np.eye(4)
    placement[:3, :3], placement[:3, 3] = orbit_rotation(130, 0) * (-50, 50, 50), (9, -20, 4)
    material = trimesh.visual.material.PBRMaterial("tweed", baseColorFactor=(200, 150, 120, 255))
    visual = trimesh.visual.TextureVisuals(material=material)
    statue = concatenate_meshes([box((1, 0.05, 1), mesh.bounds[0, 1] - 0.05), mesh])
    scene.add_geometry(
        trimesh.Trimesh(statue.vertices, statue.faces, visual=visual, process=False), transform=placement
    )
    scene.add_geometry(trimesh.creation.box((90, 2, 90)).apply_translation((9, -24, 4)))
    scene.export(tmp_path / "statue.glb", include_normals=True)

    source = walker(0.3)
    character = open_character(tmp_path / "statue.glb", source, "cpu", silent)
    file, asset = character.file, character.asset
    placed = mesh.transformed(placement[:3, :3], placement[:3, 3])
    assert character.warnings == ("The figure in statue.glb stands on a base, which is left out.",)
    np.testing.assert_allclose(file.character.pose().vertices, placed.vertices, atol=1e-3)
    assert file.character.pose().volume() > 0
    assert file.glb.document["materials"][file.primitives[0]["material"]]["name"] == "tweed"
    assert np.vecdot(file.glb.array(file.primitives[0]["attributes"]["NORMAL"]), placed.vertex_normals()).mean() > 0.9

    body = SPECIES["person"](Variation(np.random.default_rng(), variety=0)).body
    truth = dict(zip(body.names, np.array(body.joints) @ placement[:3, :3].T + placement[:3, 3], strict=True))
    twins = {"LeftForeArm": "right arm 1", "RightLeg": "left leg 1", "LeftFoot": "right foot"}  # It is mirrored.
    found = joint_points(file.character.nodes, {joint: file.character.nodes.names.index(joint) for joint in twins})
    assert max(np.linalg.norm(found[a] - truth[b]) for a, b in twins.items()) < 50 * 0.09
    assert np.ptp(asset.mesh.bounds, axis=0) / 50 == pytest.approx([1.65, 1.75, 0.35], abs=0.17)
    assert asset.pose(3).area() == pytest.approx(placed.area(), rel=0.08)


@pytest.mark.slow
def test_a_ball_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("fourd_core.animation.retargeting.triangulation.VIEWS", VIEWS[:1])
    write_flip_book(tmp_path / "ball.glb", [ball()], [0])
    with pytest.raises(InputError, match=r"ball\.glb looks like neither a person nor a quadruped"):
        open_character(tmp_path / "ball.glb", walker(0), "cpu", silent)


def test_triangulation_outvotes_bad_depths_and_exchanged_legs(rng):
    truth = positions(walker(0.3, QUADRUPED))[3]
    cameras = np.array([orbit_rotation(*view)[2] * 10 for view in VIEWS])
    seen = cameras[:, None] + (truth - cameras[:, None]) * rng.normal(1, 0.02, (len(VIEWS), len(truth), 1))
    hind = QUADRUPED.indices(*QUADRUPED.subtree("left_hip"), *QUADRUPED.subtree("right_hip"))
    seen[np.ix_([1, 4], hind)] = seen[np.ix_([1, 4], QUADRUPED.twins[hind])]
    every_plan = np.hstack([np.zeros((len(VIEWS), len(HUMAN.joints), 3)), seen])
    views = JointViews(every_plan, np.ones(every_plan.shape[:2]), cameras, 2.0, {})
    assert triangulate(views, QUADRUPED) == pytest.approx(truth, abs=0.02)


def test_an_open_mesh_in_pieces_is_skinned_and_a_loose_piece_stays_rigid():
    body, joints = creature("person", cells=50).pose(), walker(0).joints.copy()
    for side, sign in (("Left", 1), ("Right", -1)):
        arm, leg = (HUMAN.indices(*HUMAN.subtree(side + name)) for name in ("Arm", "UpLeg"))
        lowered = Rotation.from_rotvec([0, 0, -sign * 0.9]).apply(joints[arm] - joints[arm[0]])
        joints[arm], joints[leg, 0] = joints[arm[0]] + lowered, sign * 0.12
    holed, halo = replace(body, faces=np.delete(body.faces, np.s_[::9], axis=0)), ball(0.08, (0, 2, 0), 1)
    weights = bind(concatenate_meshes([holed, halo]), HUMAN, joints)
    x, y, _ = body.vertices.T
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-4)
    assert weights[len(x) :, HUMAN.joints.index("Head")] == pytest.approx(1, abs=1e-4)
    assert (
        weights[: len(x)][(x > 0) & (y < 0.6)][:, HUMAN.indices(*HUMAN.subtree("LeftUpLeg"))].sum(axis=1).min() > 0.99
    )
    assert weights[: len(x)][(abs(x) < 0.2) & (y < 1.1)][:, HUMAN.indices(*HUMAN.subtree("LeftArm"))].max() < 0.02


def test_one_texture_looks_like_several_and_vertex_colours():
    meshes = [ball(0.5, (x, 0, -5), 1) for x in (-1, 0, 1)]
    halves, uv = np.array([[[250, 20, 20], [20, 20, 250]]], np.uint8).repeat(8, 0).repeat(4, 1), np.ones((80, 3, 2))
    meshes[:2] = meshes[0].textured(Texture(halves, uv * 0.2)), meshes[1].textured(Texture(halves[:, ::-1], uv * 3.2))
    mesh, camera = concatenate_meshes(meshes), Camera.from_fov(48, 24, 20)
    assert len(with_one_texture(mesh).textures) == 1
    np.testing.assert_allclose(*(draw_on_cpu(camera, each) / 255 for each in (with_one_texture(mesh), mesh)), atol=0.1)
