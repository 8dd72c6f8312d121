import pytest
import trimesh

from fourd_core import InputError, evaluate
from fourd_core.formats.gltf_writer import write_flip_book
from tests.clips import ball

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
    [("a.ply", "", "is empty"), ("a.ply", "hello", "cannot be read"), ("a.obj", "v 0 0 0\n", "has no surface")],
)
def test_a_bad_mesh_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} {cause}"):
        evaluate(tmp_path, tmp_path)
