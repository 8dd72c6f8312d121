import shutil
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.trajectory import path_error
from fourd_core import InputError, generate, recover_trajectory
from fourd_core.cli.main import main
from fourd_core.formats.glb import Glb
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.images import read_mask
from fourd_core.formats.json_files import read_json, write_json
from fourd_core.formats.meshes import read_mesh
from fourd_core.render.raster import depth_peel
from fourd_core.render.shading import alpha_composite
from fourd_core.runs.checksums import write_checksums
from fourd_core.runs.opening import read_run
from fourd_core.runs.stores import BackgroundStore
from fourd_core.skeleton.contacts import true_runs
from tests.clips import MESHES_ONLY, STATIC_CAMERA, iou, read, route_clip, save_frames, save_video, walk

pytestmark = pytest.mark.slow

FRAMES, GAPS = 12, (0, 5, 6)
FILES = ("trajectory.csv", "path.csv", "world.glb", "overlay.mp4", "report.json")


@pytest.fixture(scope="module")
def approach(tmp_path_factory):
    """A horse that comes 45% closer in slow motion, and is hidden in three frames. Tests must not change it."""
    pictures = [picture * (i not in GAPS) for i, picture in enumerate(route_clip("towards", FRAMES).pictures())]
    source = save_frames(tmp_path_factory.mktemp("approach"), pictures)
    options = {"fps": FRAMES / 6, "slow_motion": 2, "fov": STATIC_CAMERA.camera.fov, "rig": False}
    return generate(source, tmp_path_factory.mktemp("approached"), **options)


@pytest.fixture
def earlier(approach, tmp_path):
    return shutil.copytree(approach.folder, tmp_path / "earlier")


def table(folder, name="trajectory.csv"):
    return np.genfromtxt(folder / name, delimiter=",", names=True)


def positions(folder, name="trajectory.csv"):
    return np.column_stack([table(folder, name)[axis] for axis in "xyz"])


def node_poses(file, name, times):
    world = read_character(file)
    node = world.nodes.names.index(name)
    return np.array([world.nodes.world_transforms(world.animations[0], time + 1e-6)[node] for time in times])


def mesh_of(folder, frame):
    return read_mesh(folder / "meshes" / f"{frame:05d}.ply")


def test_the_path_is_the_true_one_and_bridges_gaps(approach):
    rows = table(approach.folder)
    assert rows.dtype.names == ("frame", "time", "x", "y", "z", "iou")
    assert rows["time"] == pytest.approx(route_clip("towards").times, abs=1e-6)
    assert path_error(positions(approach.folder)[1:], route_clip("towards", FRAMES).positions[1:]) < 5
    assert np.all(np.diff(rows["z"][4:8]) > 0)
    assert rows["z"][0] == rows["z"][1]
    assert tuple(np.flatnonzero(rows["iou"] < 0.8)) == GAPS
    assert len(read(approach.folder / "overlay.mp4")) == FRAMES


def test_a_mesh_at_its_position_has_the_overlap_that_the_table_gives(approach):
    mesh = mesh_of(approach.folder, 9).transformed(translation=positions(approach.folder)[9])
    mask = read_mask(approach.folder / "masks/00009.png", STATIC_CAMERA.camera.width, STATIC_CAMERA.camera.height)
    overlap = iou(depth_peel(mesh, STATIC_CAMERA.camera).faces[..., 0] >= 0, mask)
    assert overlap == pytest.approx(table(approach.folder)["iou"][9], abs=0.002)


def test_a_subject_that_comes_closer_keeps_its_size(approach):
    truth = route_clip("towards", FRAMES).meshes
    ratios = [np.ptp(mesh_of(approach.folder, i).bounds[:, 1]) / np.ptp(truth[i].bounds[:, 1]) for i in (1, 2, 10, 11)]
    assert np.mean(ratios[:2]) == pytest.approx(np.mean(ratios[2:]), rel=0.05)


def test_with_no_height_the_files_and_the_report_are_in_the_subjects_heights(approach):
    path, world = approach.trajectory, read_character(approach.folder / "world.glb")
    report, rows = read_json(approach.folder / "report.json")["trajectory"], table(approach.folder, "path.csv")
    assert (report["unit"], report["height"], report["distance"]) == ("height", 1, path.distance)
    assert (np.trapezoid(rows["speed"], rows["time"]), rows["speed"].max()) == pytest.approx(
        (path.distance, path.top_speed)
    )
    pose = world.pose(world.animations[0], path.times[2] + 1e-3)
    assert np.ptp(pose.bounds[:, 1]) == pytest.approx(1, rel=0.1)
    with read_run(approach.folder) as run:
        assert run.measured_world.centres == pytest.approx(positions(approach.folder, "path.csv"), abs=1e-5)


def test_the_world_is_level_in_metres_and_holds_the_camera(earlier, approach):
    path = recover_trajectory(earlier, height=1.6)
    assert (path.unit, path.fov_source, path.ground_source) == ("metre", "given", "fitted")
    assert positions(earlier) == pytest.approx(positions(approach.folder) * path.scale, abs=1e-4)
    world = read_character(earlier / "world.glb")
    poses = [world.pose(world.animations[0], time + 1e-3) for time in path.times]
    lows, highs = np.array([pose.bounds[:, 1] for pose in poses])[[1, 2, 3, 9, 10, 11]].T
    assert lows == pytest.approx(0, abs=0.2)
    assert highs - lows == pytest.approx(1.6, rel=0.1)
    (camera,) = node_poses(earlier / "world.glb", "camera", path.times[7:8])
    assert camera[1] == pytest.approx([*path.up, path.camera_height], abs=1e-4)
    seen = mesh_of(earlier, 7).vertices * path.scale + path.positions[7]
    pixels = [
        STATIC_CAMERA.camera.project(p)[:, :2] for p in (seen, (poses[7].vertices - camera[:3, 3]) @ camera[:3, :3])
    ]
    assert np.abs(pixels[0] - pixels[1]).max() < 6
    centres, speeds = positions(earlier, "path.csv"), table(earlier, "path.csv")["speed"]
    assert (poses[7].bounds[0] < centres[7]).all() and (centres[7] < poses[7].bounds[1]).all()
    assert path.distance == pytest.approx(np.linalg.norm(np.diff(centres, axis=0), axis=1).sum(), rel=0.08)
    assert (path.height, path.top_speed) == pytest.approx((1.6, speeds.max()))
    lens = Glb((earlier / "world.glb").read_bytes()).document["cameras"][0]["perspective"]
    assert (np.degrees(lens["yfov"]), lens["aspectRatio"]) == pytest.approx((35, 560 / 316))


def test_the_rigged_world_has_its_feet_planted_where_the_table_says(finished):
    times, angles = finished.trajectory.times, table(finished.folder, "angles.csv")
    assert {"left_front_knee", "right_hock", "left_hip"} <= set(angles.dtype.names)
    steps = []
    for leg in ("left_front", "right_front", "left_hind", "right_hind"):
        foot = node_poses(finished.folder / "world.glb", f"{leg}_foot", times)[:, :3, 3]
        steps += [foot[stance] for stance in true_runs(angles[f"{leg}_contact"] == 1)]
    assert len(steps) >= 2
    assert max(np.ptp(step, axis=0).max() for step in steps) < 0.01
    assert all(-0.01 < step[0, 1] < 0.15 for step in steps)


def test_an_asset_is_grounded_in_metres_without_a_path(finished):
    with read_run(finished.folder) as run:
        run = replace(run, path=None, background=None, report=replace(run.report, trajectory=None), height=1.6)
        asset = run.world.place(run.asset)
    lows, highs = np.array([pose.bounds[:, 1] for pose in asset.poses()]).T
    assert np.median(lows) == pytest.approx(0, abs=0.06)
    assert highs.max() == pytest.approx(1.6, rel=0.12)


def test_a_cut_and_a_zoom_are_named_and_a_generic_subject_has_a_path_but_no_angles(earlier, approach):
    store, frames = BackgroundStore(next(earlier.glob("work/path-*"))), np.arange(FRAMES)
    store.write(replace(store.read(), cuts=frames == 4, log_zoom=frames / 30))
    write_checksums(store.folder)
    write_json(earlier / "report.json", read_json(earlier / "report.json") | {"body_plan": "generic"})
    (earlier / "angles.csv").unlink()
    path = recover_trajectory(earlier)
    cut, zoom = path.warnings
    assert "at 1.00 s, as at a cut" in cut and "zooms by 44%" in zoom
    assert positions(earlier)[:, 2] == pytest.approx(positions(approach.folder)[:, 2] * np.exp(frames / 30), rel=0.02)
    assert path.overlaps == pytest.approx(approach.trajectory.overlaps, abs=1e-3)
    assert "only for a person or a quadruped" in path.no_stride_reason
    assert path.distance > 0 and path.cadence is None and not (earlier / "angles.csv").exists()


def test_an_interruption_leaves_the_earlier_path(earlier):
    def interrupt(stage, done, total):
        if stage == "Writing the world":
            raise KeyboardInterrupt

    before = [(earlier / name).read_bytes() for name in FILES]
    with pytest.raises(KeyboardInterrupt):
        recover_trajectory(earlier, height=2, progress=interrupt)
    assert [(earlier / name).read_bytes() for name in FILES] == before


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (shutil.rmtree, "not the folder of a finished run"),
        (lambda folder: shutil.rmtree(folder / "work"), "has lost its work folder"),
        (lambda folder: shutil.rmtree(next(folder.glob("work/shapes-*"))), "has lost part of its work folder"),
        (lambda folder: (folder / "report.json").write_text("{"), "cannot be read as a report"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(earlier, harm, message):
    harm(earlier)
    with pytest.raises(InputError, match=message):
        recover_trajectory(earlier)


def test_a_panning_camera_is_in_the_world_and_its_assumed_lens_is_warned_of_once(data, tmp_path):
    clip = data / "videos" / "davis_dog"
    path = generate(
        clip / "video.mp4", tmp_path, masks=clip / "masks", max_frames=2, fps=8, rig=False, height=0.6
    ).trajectory
    assert (path.fov, path.fov_source) == (pytest.approx(35), "assumed")
    first, *_, last = node_poses(tmp_path / "world.glb", "camera", path.times)
    assert path.camera_moves and not np.allclose(first, last, atol=0.005)
    recover_trajectory(tmp_path)
    warnings = read_json(tmp_path / "report.json")["warnings"]
    assert sum("The lens is assumed" in text for text in warnings) == 1


def test_it_is_added_to_a_run_of_one_frame_with_the_lens_that_a_phone_recorded(tmp_path, capsys):
    pictures = [alpha_composite(picture, np.full(3, 255)) for picture in walk().pictures[:1]]
    tag = {"com.apple.quicktime.camera.focal_length.35mm_equivalent": "48"}
    clip = save_video(
        tmp_path / "a.mov", pictures, prepare=lambda s: s.container.metadata.update(tag), movflags="use_metadata_tags"
    )
    out = tmp_path / "out"
    assert generate(clip, out, **MESHES_ONLY).trajectory is None
    (out / "notes.txt").write_text("mine")
    main(["trajectory", str(out)])
    path, printed = read_json(out / "report.json")["trajectory"], capsys.readouterr().out
    assert (path["fov"], path["fov_source"], path["warnings"]) == (pytest.approx(33.4, abs=0.1), "metadata", [])
    assert path["distance"] is None and "distance" not in path["typical_errors"] and path["mean_overlap"] > 0.9
    assert "One frame shows no motion" in printed and "Travelled" not in printed and "own heights" in printed
    assert all((out / name).exists() for name in (*FILES, "notes.txt", "animation.glb"))
