import csv

import numpy as np
import pytest
import trimesh

from fourd_core import InputError, evaluate, evaluate_folder
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.sequences import open_sequence
from tests.clips import ball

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


def test_folders_and_animated_glbs_are_the_same_sequence(tmp_path):
    write_flip_book(book := tmp_path / "a.glb", [ball(r, 0, 2) for r in RADII], [index**2 / 30 for index in range(11)])
    sides = [book, save_meshes(tmp_path / "ply", RADII), save_meshes(tmp_path / "obj", RADII, "obj")]
    scores = [evaluate(a, b, points=2000).cd for a, b in zip(sides, [book, book, sides[1]], strict=True)]
    assert scores == pytest.approx([scores[0]] * 3, rel=0.02)
    assert evaluate(save_meshes(tmp_path / "reversed", RADII[::-1]), book, points=2000).cd > 5 * scores[0]


def test_a_rigged_character_against_itself(data):
    path = data / "gltf_features" / "RiggedSimple.glb"
    assert evaluate(path, path, points=3000).f_score > 0.8


def test_sequences_of_different_lengths(tmp_path):
    with pytest.raises(InputError, match=r"has 2 meshes but .* has 3"):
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
    results = evaluate_folder(ours, truth, tmp_path / "new" / "scores.csv", points=500, figures=tmp_path / "figures")

    with (tmp_path / "new" / "scores.csv").open(encoding="utf-8") as file:
        rows = {row["sequence"]: row for row in csv.DictReader(file)}
    assert set(rows) == {"'=1+1", "clip 2", "clip 10", "short, é", "unmatched"}
    assert float(rows["clip 2"]["feature_dtw"]) == results["clip 2"].feature_dtw
    assert results["clip 2"] == evaluate(ours / "clip 2", truth / "clip 2.glb", points=500)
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


def test_the_error_mesh_is_red_where_the_prediction_is_wrong(tmp_path):
    sphere = ball(subdivisions=4)
    dented = sphere.with_vertices(sphere.vertices * np.where(sphere.vertices[:, 2:] > 0.9, 0.8, 1))
    write_flip_book(tmp_path / "ours.glb", [dented.transformed(5.0)] * 2, [0, 1])
    write_flip_book(tmp_path / "truth.glb", [sphere] * 2, [0, 1])
    evaluate(tmp_path / "ours.glb", tmp_path / "truth.glb", figures=tmp_path)
    first, _ = open_sequence(tmp_path / "errors.glb", None)
    assert np.ptp(first.vertices[:, 0]) == pytest.approx(2, abs=0.01)
    assert ((first.colors[:, 0] > first.colors[:, 2] + 0.3) == (sphere.vertices[:, 2] > 0.9)).all()
