import json
import shutil
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from fourd_core.errors import InputError
from fourd_core.formats.glb import Glb
from fourd_core.formats.gltf_reader import choose_animation, read_character
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.sequences import is_glb, open_surfaces
from tests.clips import ball

ROOT = Path(__file__).parents[2]
TRIANGLE = np.eye(3, dtype="<f4")
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]


def save_glb(path, arrays, primitive=None, **document):
    """A triangle, whose positions are accessor 0. `arrays` are accessors 1 and on."""
    binary, views, accessors = b"", [], []
    for rows in (TRIANGLE, *(np.asarray(rows, getattr(rows, "dtype", "<f4")) for rows in arrays)):
        kind = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}[rows[0].size]
        component = 5126 if rows.dtype.kind == "f" else 5125
        accessors.append({"bufferView": len(views), "componentType": component, "type": kind, "count": len(rows)})
        views.append({"buffer": 0, "byteOffset": len(binary), "byteLength": rows.nbytes})
        binary += rows.tobytes()
    accessors[0] |= document.pop("positions", {})
    document = {
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive or {"attributes": {"POSITION": 0}}]}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(binary)}],
    } | document
    text = json.dumps(document).encode()
    body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN") + binary
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)
    return path


def validate(*paths):
    """What Khronos' validator says of the files."""
    if not (shutil.which("node") and (ROOT / "node_modules" / "gltf-validator").is_dir()):
        pytest.skip("needs Node.js and `npm install --no-save gltf-validator`")
    script = """const check = (path) => require("gltf-validator").validateBytes(new Uint8Array(fs.readFileSync(path)));
        Promise.all(process.argv.slice(1).map(check))
            .then((reports) => console.log(JSON.stringify(reports.flatMap((report) => report.issues.messages))))"""
    return json.loads(subprocess.check_output(["node", "-e", script, *paths], cwd=ROOT))


def keyed(path, interpolation="LINEAR", name=None):
    sampler = {"input": 1, "output": 2, "interpolation": interpolation}
    return {"name": name, "samplers": [sampler], "channels": [{"sampler": 0, "target": {"node": 0, "path": path}}]}


def posed(path, time=0.0):
    character = read_character(path)
    return character.pose(*character.animations[:1], time=time).vertices


@pytest.mark.parametrize(
    ("interpolation", "xs", "expected"),
    [("STEP", [0, 8], 0), ("LINEAR", [0, 8], 2), ("CUBICSPLINE", [0, 0, 4, 0, 8, 0], 1.25 + 2 * 4 * 9 / 64)],
)
def test_interpolation(tmp_path, interpolation, xs, expected):
    arrays = [[1, 3], [[x, 0, 0] for x in xs]]
    path = save_glb(tmp_path / "a.glb", arrays, animations=[keyed("translation", interpolation)])
    for time, x in ((0, 0), (1.5, expected), (9, 8)):
        assert posed(path, time) == pytest.approx(TRIANGLE + (x, 0, 0))


def test_rotations_take_the_short_way_at_an_even_pace(tmp_path):
    path = save_glb(tmp_path / "a.glb", [[0, 3], [[0, 0, 0, -1], QUARTER_TURN]], animations=[keyed("rotation")])
    assert posed(path, 1)[0] == pytest.approx([3**0.5 / 2, 0.5, 0], abs=1e-6)


def test_children_follow_parents_that_come_later_in_the_file(tmp_path):
    matrix = [2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 0, 0, 0, 5, 1]
    nodes = [{"mesh": 0, "rotation": QUARTER_TURN}, {"children": [0], "matrix": matrix}]
    assert posed(save_glb(tmp_path / "a.glb", [], nodes=nodes))[0] == pytest.approx([0, 2, 5], abs=1e-6)


def test_morph_targets(tmp_path):
    primitive = {"attributes": {"POSITION": 0}, "targets": [{"POSITION": 0}]}
    path = save_glb(tmp_path / "a.glb", [[0, 1], [0, 1]], primitive, animations=[keyed("weights")])
    assert posed(path, 0.5) == pytest.approx(1.5 * TRIANGLE)


def test_sparse_accessors(tmp_path):
    sparse = {"count": 1, "indices": {"bufferView": 1, "componentType": 5125}, "values": {"bufferView": 2}}
    path = save_glb(tmp_path / "a.glb", [np.array([1], "<u4"), [[7, 8, 9]]], positions={"sparse": sparse})
    assert posed(path).tolist() == [[1, 0, 0], [7, 8, 9], [0, 0, 1]]


def test_skin_weights_are_normalised_and_the_meshs_own_node_is_ignored(tmp_path):
    path = save_glb(
        tmp_path / "a.glb",
        [np.array([[0, 1, 0, 0]] * 3, "<u4"), [[0.3, 0.1, 0, 0]] * 3],
        {"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}},
        nodes=[{"mesh": 0, "skin": 0, "translation": [9, 9, 9]}, {}, {"translation": [4, 0, 0]}],
        skins=[{"joints": [1, 2]}],
    )
    assert posed(path) == pytest.approx(TRIANGLE + (1, 0, 0))


def test_animations_are_chosen_by_part_of_a_name(tmp_path):
    animations = [keyed("scale", name=name) for name in ("Idle", "Rig|Walk", "Walk back")]
    path = save_glb(tmp_path / "a.glb", [[0], [[1, 1, 1]]], animations=animations)
    assert choose_animation(read_character(path), "wALK", path).name == "Rig|Walk"
    with pytest.raises(InputError, match="no animation named like 'fly', only Idle"):
        choose_animation(read_character(path), "fly", path)
    with pytest.raises(InputError, match="has no animation"):
        choose_animation(read_character(save_glb(path, [])), None, path)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"extensionsRequired": ["KHR_texture_basisu"]}, "has KTX2 textures"),
        ({"buffers": [{"uri": "other.bin"}]}, "needs other.bin, which is not in its folder"),
        ({"extensionsRequired": ["EXT_mesh_gpu_instancing"]}, "requires the extension EXT_mesh_gpu_instancing"),
        ({"asset": {"version": "1.0"}}, "glTF 1"),
        ({"positions": {"count": 10**9}}, "past the limit"),
        ({"nodes": [{}]}, "no triangles"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "no triangles"),
    ],
)
def test_refusals_name_the_cause(tmp_path, document, cause):
    with pytest.raises(InputError, match=rf"a\.glb .*{cause}"):
        read_character(save_glb(tmp_path / "a.glb", [], **document))


def test_a_gltf_reads_the_files_in_its_own_folder_and_no_others(tmp_path):
    document = Glb(save_glb(tmp_path / "a.glb", [], animations=[]).read_bytes()).document
    (tmp_path / "model").mkdir()
    for folder in (tmp_path, tmp_path / "model"):
        (folder / "the mesh.bin").write_bytes(TRIANGLE.tobytes())

    def saved(uri):
        (tmp_path / "model" / "a.gltf").write_text(json.dumps(document | {"buffers": [{"uri": uri}]}))
        return tmp_path / "model" / "a.gltf"

    assert is_glb(saved("the%20mesh.bin"))
    assert posed(saved("the%20mesh.bin")) == pytest.approx(TRIANGLE)
    with pytest.raises(InputError, match="not in its folder"):
        read_character(saved("../the%20mesh.bin"))


@pytest.mark.parametrize("read", [read_character, lambda path: open_surfaces(path, None)])
def test_an_fbx_is_told_how_to_become_a_glb(tmp_path, read):
    (tmp_path / "knight.FBX").write_bytes(b"Kaydara FBX Binary  ")
    with pytest.raises(InputError, match=r"knight\.FBX is an FBX file: convert it to a GLB, in Blender"):
        read(tmp_path / "knight.FBX")


def test_several_meshes_are_one_subject(tmp_path):
    path = save_glb(tmp_path / "a.glb", [], nodes=[{"mesh": 0}, {"mesh": 0, "translation": [5, 0, 0]}])
    assert posed(path) == pytest.approx(np.vstack([TRIANGLE, TRIANGLE + (5, 0, 0)]))


@settings(max_examples=100)
@given(st.data())
def test_any_one_wrong_value_gives_a_character_or_a_message(tmp_path_factory, data):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield from [(value, key), *places(value[key])]

    arrays = [[0, 1], [[0, 0, 0, 1], QUARTER_TURN], np.zeros((3, 4), "<u4"), np.ones((3, 4)), TRIANGLE]
    primitive = {"attributes": {"POSITION": 0, "JOINTS_0": 3, "WEIGHTS_0": 4}, "targets": [{"POSITION": 5}]}
    nodes = [{"translation": [0, 1, 0], "children": [1]}, {"mesh": 0, "skin": 0, "weights": [0.5]}]
    path, rest = (
        tmp_path_factory.getbasetemp() / "any.glb",
        {"skins": [{"joints": [0]}], "animations": [keyed("rotation")]},
    )
    document = Glb(save_glb(path, arrays, primitive, nodes=nodes, **rest).read_bytes()).document
    holder, key = data.draw(st.sampled_from(list(places(document))))
    holder[key] = data.draw(st.sampled_from([None, -1, 0, 1, 2, 10**12, 10**30, 0.5, float("nan"), "x", [], {}, [0]]))
    try:
        character = read_character(save_glb(path, arrays, **document))
    except InputError as error:
        assert "any.glb" in str(error)
    else:
        assert all(np.isfinite(character.pose(each, 0.5).vertices).all() for each in character.animations)


@given(st.floats(0, 0.999))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, share):
    path = save_glb(tmp_path_factory.mktemp("cut") / "a.glb", [])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"a\.glb"):
        read_character(path)


def test_the_khronos_samples_move(data):
    paths = sorted((data / "gltf_features").glob("*.glb"))
    assert paths
    for path in paths:
        character = read_character(path)
        motion = character.animations[0]
        start, later = (character.pose(motion, share * motion.duration).vertices for share in (0, 0.4))
        assert 1e-3 < np.abs(later - start).max() < 100, path.name


def test_a_flip_book_shows_each_mesh_in_its_own_time(tmp_path, rng):
    meshes = [replace(mesh, colors=rng.random(mesh.vertices.shape)) for mesh in (ball(1, 0, n) for n in range(3))]
    write_flip_book(tmp_path / "a.glb", iter(meshes), [0, 0.1, 0.35])
    book = read_character(tmp_path / "a.glb")
    for time, page in ((0, 0), (0.09, 0), (0.1, 1), (0.3, 1), (0.35, 2), (1, 2)):
        shown = book.pose(book.animations[0], time)
        assert shown.vertices == pytest.approx(meshes[page].vertices)
        assert shown.colors == pytest.approx(meshes[page].colors, abs=0.01)
    assert len(trimesh.load(tmp_path / "a.glb").geometry) == 3


@pytest.mark.slow
def test_khronos_validator_finds_nothing(finished, tmp_path):
    write_flip_book(tmp_path / "still.glb", [ball()], [0])
    results = (finished.folder / name for name in ("animation.glb", "baseline/animation.glb", "world.glb"))
    assert validate(*results, tmp_path / "still.glb") == []
