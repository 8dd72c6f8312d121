"""Someone who waves at a webcam."""

import csv
import json

import numpy as np
import pytest
import trimesh

from fourd_core import export, generate
from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.characters import list_people
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.mesh import normalise
from fourd_core.metrics.joints import align_tracks
from fourd_core.runs.opening import open_run
from fourd_core.skeleton.body_plans import HUMAN
from tests.clips import MESHES_ONLY, save_frames
from tests.close_ups import WAIST_UP, WEBCAM, WHOLE, filmed, waving

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bust(data, tmp_path_factory):
    folder, (pictures, truth) = tmp_path_factory.mktemp("bust"), filmed(waving(data), WAIST_UP)
    options = {"fov": WEBCAM.fov, "fps": 10, "faces": 2000, "texture_size": 128, "height": 1.75}
    return generate(save_frames(folder / "in", pictures), folder / "out", **options), truth


def test_it_is_a_good_result_on_the_human_rig(bust):
    result, truth = bust
    report = json.loads((result.folder / "report.json").read_text())
    assert (report["framing"], report["quality"], result.rig.skeleton) == (
        "upper body",
        {"grade": "good", "reasons": []},
        "human",
    )
    with open_run(result.folder) as run:
        joints = run.asset.motion.in_world(HUMAN.parents)[1]
    arm = HUMAN.indices("LeftArm", "RightArm", "RightForeArm", "RightHand")
    errors = np.subtract(*align_tracks(joints[:, arm], np.array([pose.joints[arm] for pose in truth]), [0, 1]))
    assert np.linalg.norm(errors[..., :2], axis=2).mean() < 0.07, "In metres, across the picture,"
    assert np.abs(errors[..., 2]).mean() < 0.12, "and in depth."


def test_the_asset_is_closed_and_ends_where_the_picture_does(bust):
    with open_run(bust[0].folder) as run:
        asset, placed = run.asset, run.asset.pose(1).transformed(translation=run.meshes.origins[1])
    assert trimesh.Trimesh(asset.mesh.vertices, asset.mesh.faces).is_watertight
    assert WEBCAM.project(placed.vertices)[:, 1].max() / WEBCAM.height == pytest.approx(1.03, abs=0.12)
    assert (asset.mesh.vertices[:, 1] == asset.mesh.bounds[0, 1]).sum() > 10, "Its base is flat."


def test_the_legs_have_no_figure(bust):
    path = bust[0].trajectory
    assert (path.distance, path.stride_length, path.typical_errors) == (None, None, {})
    with (bust[0].folder / "angles.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row[name] for row in rows for name in ("left_knee", "right_hip", "left_ankle", "right_contact")} == {""}
    assert all(90 < float(row["right_elbow"]) < 160 for row in rows)


@pytest.mark.parametrize("name", ["motion.bvh", "character.glb"])
def test_the_legs_stand_on_the_floor_in_an_export(bust, data, tmp_path, name):
    if name == "motion.bvh":
        capture = read_bvh(export(bust[0].folder, tmp_path / name))
        nodes, animation = capture.nodes, capture.animation
    else:
        character = read_character(export(bust[0].folder, tmp_path / name, onto=list_people(data)[0].path))
        nodes, animation = character.nodes, character.animations[-1]
    for time in (0, 0.2):
        leg = nodes.world_transforms(animation, time)[
            [nodes.names.index(f"Left{x}") for x in ("UpLeg", "Leg", "Foot")], :3, 3
        ]
        assert (normalise(np.diff(leg, axis=0))[:, 1] < -0.97).all() and 0.05 < leg[2, 1] < 0.15


def test_a_mask_that_stops_at_the_neck_is_called_poor(data, tmp_path):
    pictures, truth = filmed(waving(data)[:1], WHOLE / (1, 0.7, 2))
    x, y, _ = WEBCAM.project(truth[0].joints[HUMAN.indices("Neck")])[0].astype(int)
    pictures[0][y:, :, 3] = pictures[0][:, : x - 22, 3] = 0
    result = generate(save_frames(tmp_path / "in", pictures), tmp_path / "out", **MESHES_ONLY)
    assert (result.framing, result.quality.grade) == ("head", "poor")
    assert any("stops above the chest" in reason for reason in result.quality.reasons)
