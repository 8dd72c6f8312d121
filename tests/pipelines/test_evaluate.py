import csv

import numpy as np
import pytest
import trimesh

from fourd_core import InputError, evaluate, evaluate_folder, export
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.meshes import write_ply
from fourd_core.formats.sequences import list_sequences, open_sequence, open_surfaces
from tests.clips import ball, walk

ODD_PLY = (
    "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
    "element face 1\nproperty list uchar int corners\nend_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"
)
RADII = [1 + index / 4 for index in range(11)]


def save_meshes(folder, radii, suffix="ply"):
    folder.mkdir()
    for index, radius in enumerate(radii):
        trimesh.creation.icosphere(2, radius).export(folder / f"mesh{index}.{suffix}")
    return folder


@pytest.mark.slow
def test_folders_and_animated_glbs_are_the_same_sequence(tmp_path):
    write_flip_book(book := tmp_path / "a.glb", [ball(r, 0, 2) for r in RADII], [index**2 / 30 for index in range(11)])
    sides = [book, save_meshes(tmp_path / "ply", RADII), save_meshes(tmp_path / "obj", RADII, "obj")]
    bounds = [[mesh.bounds for mesh in open_sequence(side, None)] for side in sides]
    np.testing.assert_allclose(bounds[1:], [bounds[0]] * 2, atol=1e-5)
    same, backwards = (
        evaluate(side, book, points=200) for side in (sides[2], save_meshes(tmp_path / "r", RADII[::-1]))
    )
    assert backwards.cd > 2 * same.cd


@pytest.fixture(scope="module")
def horse(tmp_path_factory):
    """Three frames as meshes, their scores against themselves, and tracked points with normals."""
    folder, meshes = tmp_path_factory.mktemp("horse"), walk().meshes[:3]
    for index, mesh in enumerate(meshes):
        write_ply(folder / f"{index}.ply", mesh)
    np.save(folder / "cameras.npy", np.eye(3))
    faces, weights = meshes[0].sample_barycentric(5000, np.random.default_rng(5))
    points = np.array([np.hstack([mesh.points_at(faces, weights), weights]) for mesh in meshes], np.float32)
    return folder, evaluate(folder, folder, points=500), points


@pytest.mark.slow
def test_point_clouds_give_the_same_scores_however_they_are_saved(horse, tmp_path):
    folder, of_meshes, points = horse
    for name in ("actionbench", "ply", "npy"):
        (tmp_path / name).mkdir()
    np.save(tmp_path / "actionbench" / "surfaces.npy", points)
    np.savez(tmp_path / "named.npz", normals=points[..., 3:], points=points[..., :3], fps=15)
    np.savez(tmp_path / "apart.npz", *points)
    for index, cloud in enumerate(points):
        trimesh.PointCloud(cloud[:, :3]).export(tmp_path / "ply" / f"{index}.ply")
        np.save(tmp_path / "npy" / f"{index}.npy", cloud)
    wanted = [cloud.points for cloud in open_surfaces(tmp_path / "actionbench" / "surfaces.npy", None)]
    for path in list_sequences(tmp_path).values():
        np.testing.assert_array_equal([cloud.points for cloud in open_surfaces(path, None)], wanted)
    assert len(list_sequences(tmp_path)) == 5
    scores = evaluate(folder, tmp_path / "actionbench", points=500)
    assert (scores.cd, scores.cd_3d, scores.cd_m) == pytest.approx((of_meshes.cd, of_meshes.cd_3d, of_meshes.cd_m), 0.2)
    with pytest.raises(InputError, match="ply has points with no faces"):
        open_sequence(tmp_path / "ply", None)[0]


@pytest.mark.slow
def test_a_perfect_prediction_scores_the_floor_and_points_that_are_not_tracked_have_no_cd_m(horse, tmp_path, rng):
    folder, of_meshes, points = horse
    assert of_meshes.cd == pytest.approx(of_meshes.sampling_floor, rel=0.06)
    np.save(tmp_path / "sparse.npy", [rng.permutation(cloud)[:600] for cloud in points])
    sparse = evaluate(folder, tmp_path / "sparse.npy", points=2000, align="none")
    assert sparse.cd == pytest.approx(sparse.sampling_floor, rel=0.06)
    assert sparse.cd_m is None


def test_an_exported_npz_is_its_glb_and_a_baseline_is_its_meshes(finished, tmp_path):
    npz, glb = export(finished.folder, tmp_path / "a.npz"), finished.folder / "animation.glb"
    baked, poses = open_surfaces(npz, None), open_surfaces(glb, None)
    np.testing.assert_allclose([mesh.bounds for mesh in baked], [mesh.bounds for mesh in poses], atol=1e-3)
    np.savez(tmp_path / "some.npz", vertices=baked.vertices[2:4], faces=baked.faces, times=baked.times[2:4])
    for pair in ((tmp_path / "some.npz", glb), (glb, tmp_path / "some.npz")):
        scores = evaluate(*pair, points=500, align="none")
        assert scores.cd == pytest.approx(scores.sampling_floor, rel=0.08)
    baseline, meshes = (open_surfaces(finished.folder / name, None) for name in ("baseline", "baseline/meshes"))
    assert baseline.keys == meshes.keys
    assert list_sequences(finished.folder / "baseline") is None


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"depth": np.ones((2, 5, 4))}, r"should hold one array .* but has depth \(2, 5, 4\)"),
        ({"a": np.ones((2, 5, 3)), "b": np.ones((2, 5, 3))}, "should hold one array"),
        ({"points": np.full((2, 5, 3), np.nan)}, ", in frame 0, has no surface"),
        ({"points": np.array([{}])}, "cannot be read"),
        ({"vertices": np.eye(3), "faces": [[1, 2, 3]]}, "do not count its 3 vertices from 0"),
        ({"vertices": np.eye(3), "faces": [[0, 1, 2, 0]]}, "triangles × 3"),
        ({"vertices": np.eye(3), "faces": [[0, 1, 1]]}, "has no surface in frame 0"),
        ({"vertices": np.eye(3), "faces": [[0, 1, 2]], "times": [0, 1]}, "one time for each"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=rf"a\.npz.*{cause}"):
        evaluate(tmp_path / "a.npz", tmp_path / "a.npz")


def test_a_rigged_character_against_itself(data):
    path = data / "gltf_features" / "RiggedSimple.glb"
    assert evaluate(path, path, points=3000).f_score > 0.8


def test_sequences_of_different_lengths(tmp_path):
    with pytest.raises(InputError, match=r"has 2 frames but .* has 3"):
        evaluate(save_meshes(tmp_path / "a", RADII[:2]), save_meshes(tmp_path / "b", RADII[:3]))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.ply", "", "is empty"),
        ("a.ply", "hello", "cannot be read"),
        ("a.obj", "v 0 0 0\n", "has no surface"),
        ("a.ply", ODD_PLY, "cannot be read"),
    ],
)
def test_a_bad_mesh_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} {cause}"):
        evaluate(tmp_path, tmp_path)


def test_a_folder_of_sequences_becomes_a_table(tmp_path):
    ours, truth = tmp_path / "ours", tmp_path / "truth"
    ours.mkdir(), truth.mkdir()
    for name, frames in {"clip 10": 2, "clip 2": 2, "=1+1": 2, "short, é": 1}.items():
        save_meshes(ours / name, RADII[:frames])
        write_flip_book(truth / f"{name}.glb", [ball(r, 0, 2) for r in RADII[:2]], [0, 1])
    (truth / "short, é.glb").write_text("spoilt")
    save_meshes(truth / "unmatched", RADII[:1])
    (ours / ".DS_Store").touch()
    results = evaluate_folder(ours, truth, tmp_path / "new" / "scores.csv", points=100, figures=tmp_path / "figures")

    with (tmp_path / "new" / "scores.csv").open(encoding="utf-8") as file:
        rows = {row["sequence"]: row for row in csv.DictReader(file)}
    assert set(rows) == {"'=1+1", "clip 2", "clip 10", "short, é", "unmatched"}
    assert float(rows["clip 2"]["feature_dtw"]) == results["clip 2"].feature_dtw
    assert results["clip 2"] == evaluate(ours / "clip 2", truth / "clip 2.glb", points=100)
    assert "cannot be read as a GLB" in rows["short, é"]["problem"]
    assert "no sequence named unmatched" in str(results["unmatched"])
    assert (tmp_path / "figures" / "clip 10" / "curves.png").is_file()


def test_one_sequence_is_one_row_and_folders_with_no_names_in_common_are_refused(tmp_path):
    (tmp_path / "a").mkdir(), (tmp_path / "b").mkdir()
    one, other = save_meshes(tmp_path / "a" / "one", RADII[:2]), save_meshes(tmp_path / "b" / "other", RADII[:2])
    assert list(evaluate_folder(one, other, tmp_path / "scores.csv", points=50)) == ["one"]
    with pytest.raises(InputError, match="has a namesake"):
        evaluate_folder(tmp_path / "a", tmp_path / "b", tmp_path / "scores.csv")
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 2
    with pytest.raises(InputError, match="cannot be written"):
        evaluate_folder(one, other, tmp_path / "a")


@pytest.mark.slow
def test_the_error_mesh_is_red_where_the_prediction_is_wrong(tmp_path):
    sphere = ball(subdivisions=4)
    dented = sphere.with_vertices(sphere.vertices * np.where(sphere.vertices[:, 2:] > 0.9, 0.8, 1))
    write_flip_book(tmp_path / "ours.glb", [dented.transformed(5.0)] * 2, [0, 1])
    write_flip_book(tmp_path / "truth.glb", [sphere] * 2, [0, 1])
    evaluate(tmp_path / "ours.glb", tmp_path / "truth.glb", figures=tmp_path)
    first, _ = open_sequence(tmp_path / "errors.glb", None)
    assert np.ptp(first.vertices[:, 0]) == pytest.approx(2, abs=0.01)
    assert ((first.colors[:, 0] > first.colors[:, 2] + 0.3) == (sphere.vertices[:, 2] > 0.9)).all()
