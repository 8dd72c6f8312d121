import csv
import json
from dataclasses import replace

import av
import numpy as np
import pytest
import trimesh
from scipy.ndimage import distance_transform_edt

from fourd_core import generate
from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.gltf_reader import read_character
from fourd_core.metrics.joints import align_tracks, mpjpe
from fourd_core.render.skeleton import SIDE_COLORS
from fourd_core.runs.opening import open_run
from fourd_core.runtime.hub import shipped
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.captures import sample_motion
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip, world_to_camera
from tests.clips import FINISHED, MESHES_ONLY, save_frames, walk

pytestmark = pytest.mark.slow


def read_joints(folder, plan):
    """Frames by joints by the columns from x on."""
    with (folder / "joints.csv").open() as file:
        header, *rows = csv.reader(file)
    assert ",".join(header) == "frame,time,joint,x,y,z,u,v,confidence"
    assert [(int(row[0]), row[2]) for row in rows] == [(i, x) for i in range(int(rows[-1][0]) + 1) for x in plan.joints]
    return np.array([row[3:] for row in rows], float).reshape(-1, len(plan.joints), 6)


def assert_inside_the_meshes(folder, joints, tolerance):
    for index, frame in enumerate(joints):
        vertices = trimesh.load(folder / "meshes" / f"{index:05d}.ply").vertices
        assert np.linalg.norm(frame[:, None, :3] - vertices, axis=2).min(axis=1).mean() < tolerance


def test_a_horse_gets_a_quadrupeds_joints_on_its_mask_and_in_its_meshes(finished):
    assert finished.body_plan == json.loads((finished.folder / "report.json").read_text())["body_plan"] == "quadruped"
    joints = read_joints(finished.folder, QUADRUPED)
    assert_inside_the_meshes(finished.folder, joints, 0.1)
    for frame, mask in zip(joints, walk().masks, strict=True):
        assert distance_transform_edt(~mask)[frame[:, 4].astype(int), frame[:, 3].astype(int)].mean() < 1.5
    nose, tail, left, right = joints[:, QUADRUPED.indices("nose", "tail_base", "left_hip", "right_hip")].mean(axis=0)
    assert nose[0] < tail[0] - 0.5, "It faces the picture's left,"
    assert left[2] > right[2], "so its left side is the nearer."


def test_the_preview_shows_them(finished):
    with av.open(str(finished.folder / "preview.mp4")) as file:
        picture = next(file.decode(video=0)).to_ndarray(format="rgb24").astype(int)
    assert (np.abs(picture[:, :384] - SIDE_COLORS["right"]).sum(axis=2) < 130).sum() > 20


def test_a_persons_joints_are_near_the_truth(data, tmp_path):
    """Someone from the validation split, against the control of standing in the T-pose, facing the right way."""
    with (data / "people" / "index.csv").open() as file:
        name = next(row["file"] for row in csv.DictReader(file) if row["split"] == "validation")
    person, setup = Person.of(read_character(data / "people" / name)), CameraSetup(45)
    poses = person.play(sample_motion(read_bvh(data / "mocap" / "cmu_03_01.bvh"), 1 + np.arange(4) / 15))
    frames = save_frames(tmp_path / "in", [image for image, _ in render_clip([pose.mesh for pose in poses], setup)])
    assert generate(frames, tmp_path / "out", fov=30, **MESHES_ONLY).body_plan == "human"

    rotation, _ = world_to_camera([pose.mesh for pose in poses], setup)
    truth, hips = np.array([pose.joints[HUMAN.rows] for pose in poses]) @ rotation.T, HUMAN.indices(*HUMAN.hips)
    ours = mpjpe(*align_tracks(read_joints(tmp_path / "out", HUMAN)[..., :3], truth, hips))
    assert ours < 0.09 < 0.15 < mpjpe(*align_tracks(np.array([person.joints @ rotation.T] * 4), truth, hips))


@pytest.mark.parametrize("species", ["fish", "parrot"])
def test_other_subjects_get_none(species, tmp_path):
    character = creature(species, cells=40)
    images = [image for image, _ in render_clip(looped_poses(character, character.animations[0], 2, 15), CameraSetup())]
    result = generate(save_frames(tmp_path / "in", images), tmp_path / "out", **MESHES_ONLY)
    assert result.body_plan == "generic"
    assert not (result.folder / "joints.csv").exists()


def test_the_body_plan_can_be_overridden_without_finding_anything_again(frame_folder, earlier):
    stages = []
    options = FINISHED | MESHES_ONLY | {"progress": lambda stage, done, total: stages.append(stage)}
    result = generate(frame_folder, earlier, skeleton="human", **options)
    assert result.body_plan == "human"
    assert any("looks like a quadruped" in warning for warning in result.warnings)
    assert len(read_joints(earlier, HUMAN)) == len(walk().pictures)
    assert not {"Finding joints", "Making shapes"} & set(stages)
    assert generate(frame_folder, earlier, skeleton="generic", **options).body_plan == "generic"
    assert not (earlier / "joints.csv").exists()


@pytest.mark.parametrize("backbone", ["earlier weights", "triposg"])
def test_every_backbone_gets_the_same_joints(backbone, request, frame_folder, tmp_path):
    """The tiny TripoSG has random weights, so its meshes say nothing of where the joints should lie."""
    options = MESHES_ONLY | {"max_frames": 2, "fov": 30, "dtype": "float32"}
    other = {"backbone": str(shipped("weights") / "compact-2")}
    if backbone == "triposg":
        other = {"backbone": str(request.getfixturevalue("tiny_folder")), "tokens": 24, "steps": 1, "resolution": 24}
    ours = read_joints(generate(frame_folder, tmp_path / "ours", **options).folder, QUADRUPED)
    theirs = read_joints(generate(frame_folder, tmp_path / "theirs", **options, **other).folder, QUADRUPED)
    assert np.abs(theirs - ours)[..., 3:5].mean() < 1
    if backbone != "triposg":
        assert_inside_the_meshes(tmp_path / "theirs", theirs, 0.1)


@pytest.mark.parametrize(
    ("chances", "plan"),
    [
        ([(0.54, 0.44, 0.02)], "quadruped"),
        ([(0.6, 0.05, 0.35)], "human"),
        ([(0.98, 0.01, 0.01)] * 2 + [(0.05, 0.9, 0.05)], "human"),
    ],
    ids=["a rider", "a toy", "someone who bends"],
)
def test_half_a_person_and_half_a_quadruped_is_a_ridden_animal(earlier, chances, plan):
    with open_run(earlier) as run:
        assert replace(run.joints.read(), plan_probabilities=np.array(chances)).body_plan == plan
