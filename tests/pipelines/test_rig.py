import io
import json
import zipfile

import numpy as np
import pytest
import trimesh

from fourd_core import InputError, add_rig, export, generate, recover_trajectory
from fourd_core.cli.main import main
from fourd_core.formats.glb import Glb
from fourd_core.formats.sequences import open_sequence
from fourd_core.geometry.camera import Camera
from fourd_core.metrics.alignment import align_samples, sample_surfaces
from fourd_core.metrics.icp import anisotropic_icp, apply_affine
from fourd_core.metrics.sequences import chamfer, point_tree
from tests.clips import MESHES_ONLY, SMALL_RIG, read, walk
from tests.rigging.coarse import fit_coarsely

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def played(finished):
    return list(open_sequence(finished.folder / "animation.glb", None))


@pytest.mark.parametrize("name", ["animation.glb", "world.glb"])
def test_the_asset_is_one_skinned_textured_primitive(finished, name):
    document = Glb((finished.folder / name).read_bytes()).document
    ((primitive,),), (skin,) = (mesh["primitives"] for mesh in document["meshes"]), document["skins"]
    assert set(primitive["attributes"]) == {"POSITION", "NORMAL", "TEXCOORD_0", "JOINTS_0", "WEIGHTS_0"}
    assert "targets" not in primitive
    assert "baseColorTexture" in document["materials"][primitive["material"]]["pbrMetallicRoughness"]
    children = [child for joint in skin["joints"] for child in document["nodes"][joint].get("children", [])]
    assert sorted(children) == skin["joints"][1:]
    assert 22 <= len(skin["joints"]) == finished.rig.joints <= 48


def test_it_plays_as_close_to_the_truth_as_the_meshes_and_follows_the_body(finished, played):
    def distance(meshes):
        samples = (sample_surfaces(side, 1000, seed) for seed, side in enumerate((meshes, walk().meshes)))
        return np.mean(list(map(chamfer, *align_samples(*samples, "clip"))))

    assert distance(played) < 1.05 * distance(open_sequence(finished.folder / "meshes", None)) < 0.06
    ours, truth = (np.array([mesh.centred(1).vertices for mesh in side]) for side in (played, walk().meshes))
    ours = apply_affine(ours.reshape(-1, 3), anisotropic_icp(ours[0, ::2], truth[0, ::10])).reshape(ours.shape)
    truth = truth[:, point_tree(truth[0]).query(ours[0])[1]]
    ours, truth = (x - x.mean(axis=0) - x.mean(axis=1, keepdims=True) + x.mean(axis=(0, 1)) for x in (ours, truth))
    error, frozen = (np.linalg.norm(x, axis=2).mean() for x in (ours - truth, truth))
    assert error < 0.5 * frozen, "Each vertex moves as the true one that it starts nearest to."
    assert (finished.rig.mean_overlap > 0.9, finished.rig.psnr > 18, finished.rig.lost_frames) == (True, True, ())
    faces_at_edges = np.bincount(trimesh.Trimesh(played[3].vertices, played[3].faces).edges_unique_inverse)
    assert not (faces_at_edges % 2).any(), "It has no hole,"
    assert (faces_at_edges > 2).mean() < 0.002, "though decimation may pinch a narrow gap to an edge."


def test_rigging_again_replaces_both_assets_and_the_path_keeps_it(earlier, capsys):
    main(["rig", str(earlier), "--faces", "500", "--bones", "1", "--texture-size", "128"])
    rig = json.loads((earlier / "report.json").read_text())["rig"]
    assert f"has {rig['faces']} triangles on 2 joints" in capsys.readouterr().out
    assert len(next(iter(open_sequence(earlier / "world.glb", None))).faces) == rig["faces"] <= 500
    before = (earlier / "world.glb").read_bytes()
    recover_trajectory(earlier)
    assert len((earlier / "world.glb").read_bytes()) == pytest.approx(len(before), abs=200)


def test_the_report_says_which_skeleton_and_why(finished):
    assert (finished.rig.skeleton, finished.rig.reason) == ("quadruped", "The subject looks like a quadruped.")


def test_a_run_with_no_rig_and_no_joints_takes_those_of_the_skeleton_that_is_asked_for(
    frame_folder, tmp_path, monkeypatch
):
    fit_coarsely(monkeypatch)
    generate(frame_folder, tmp_path, max_frames=2, steps=1, skeleton="generic", **MESHES_ONLY)
    with pytest.raises(InputError, match="has no rig: add one with `fourd rig`"):
        export(tmp_path, tmp_path / "mine.npz")
    assert add_rig(tmp_path, skeleton="human", **SMALL_RIG).joints == 27
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["body_plan"], report["rig"]["reason"]) == ("human", "A human rig was asked for.")
    assert "LeftForeArm" in (tmp_path / "joints.csv").read_text()
    assert b'"LeftForeArm"' in (tmp_path / "animation.glb").read_bytes()
    assert len(np.load(export(tmp_path, tmp_path / "mine.npz"))["vertices"]) == 2


def test_the_arrays_and_the_obj_files_are_the_glbs_frames(earlier, played, tmp_path):
    arrays = np.load(export(earlier, tmp_path / "a.npz"))
    assert arrays["times"] == pytest.approx(np.arange(8) / 15)
    assert arrays["vertices"][5][arrays["faces"]] == pytest.approx(played[5].vertices[played[5].faces], abs=1e-5)
    archive = zipfile.ZipFile(export(earlier, tmp_path / "a.ZIP"))
    obj = trimesh.load_mesh(
        io.BytesIO(archive.read("00005.obj")), "obj", resolver={n: archive.read(n) for n in archive.namelist()}
    )
    assert chamfer(obj.vertices, played[5].vertices) < 1e-5
    coat = np.median(walk().pictures[0][walk().masks[0]], axis=0)
    assert np.median(obj.visual.to_color().vertex_colors, axis=0) == pytest.approx(coat, abs=20)


def test_usd_skins_to_the_same_frames(earlier, played, tmp_path):
    from pxr import Usd, UsdGeom, UsdSkel

    stage = Usd.Stage.Open(str(export(earlier, tmp_path / "a.usdz")))
    cache, root, prim = UsdSkel.Cache(), UsdSkel.Root(stage.GetDefaultPrim()), stage.GetPrimAtPath("/subject/mesh")
    cache.Populate(root, Usd.PrimDefaultPredicate)
    moves = cache.GetSkelQuery(UsdSkel.Skeleton.Get(stage, "/subject/skeleton")).ComputeSkinningTransforms(5)
    points = UsdGeom.Mesh(prim).GetPointsAttr().Get()
    assert cache.GetSkinningQuery(prim).ComputeSkinnedPoints(moves, points)
    assert chamfer(np.array(points), played[5].vertices) < 1e-4
    assert "texture.jpg" in " ".join(zipfile.ZipFile(tmp_path / "a.usdz").namelist())


def test_the_floor_and_the_turntable_under_a_name_that_looks_like_a_url(earlier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fourd_core.render.turntable.CAMERA", Camera.from_fov(96, 96, 25))
    monkeypatch.setattr("fourd_core.render.turntable.FPS", 4)
    poses = open_sequence(export(earlier, tmp_path / "a.glb", floor=True), None)
    assert [pose.bounds[0, 1] for pose in poses] == pytest.approx([0] * 8, abs=1e-4)
    frames = read(export(earlier, "13:41/a:b.mp4").absolute())
    widths = [np.ptp(np.nonzero(frame.pixels[..., 2] < 150)[1]) for frame in frames]
    assert frames[-1].time > 3.5
    assert max(widths) > 2 * min(widths)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("a.fbx", {}, "must end in"), ("animation.glb", {}, "run's own files")],
)
def test_an_export_that_cannot_be_made_says_why(earlier, name, options, message):
    before = (earlier / "animation.glb").read_bytes()
    with pytest.raises(InputError, match=message):
        export(earlier, earlier / name, **options)
    assert (earlier / "animation.glb").read_bytes() == before
