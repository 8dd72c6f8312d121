import zipfile

import DracoPy
import meshopt
import numpy as np
import pytest
from scipy.spatial import KDTree

from fourd_core import InputError
from fourd_core.formats.glb import Glb
from fourd_core.formats.glb_builder import build_glb
from fourd_core.formats.gltf_compression import DRACO, MESHOPT
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.gltf_writer import write_asset
from fourd_core.formats.meshes import read_mesh
from fourd_core.pipelines.characters import open_character
from fourd_core.pipelines.export import write_export
from fourd_core.progress import silent
from tests.characters import walker
from tests.formats.test_gltf import validate

ASSET = walker(0.2)


def compress_with_draco(glb, plain, cut):
    (primitive,) = glb.document["meshes"][0]["primitives"]
    arrays = {name: plain.array(index) for name, index in primitive["attributes"].items()}
    arrays["WEIGHTS_0"] *= 0.998  # As quantisation leaves them.
    others = dict(enumerate([name for name in arrays if name != "POSITION"], 10))
    faces = plain.array(primitive["indices"]).reshape(-1, 3)
    generic = {number: arrays[name] for number, name in others.items()}
    data = DracoPy.encode(arrays["POSITION"], faces, quantization_bits=14, generic_attributes=generic)
    position = DracoPy.decode(data).get_attribute_by_type(DracoPy.AttributeType.POSITION)["unique_id"]
    ids = {"POSITION": position} | {name: number for number, name in others.items()}
    primitive["extensions"] = {DRACO: {"bufferView": glb.view(data[:cut]), "attributes": ids}}
    for index in (primitive["indices"], *primitive["attributes"].values()):
        del glb.document["accessors"][index]["bufferView"]


def compress_with_meshopt(glb, plain, cut, name):
    """With quantised normals, and keys for rotations, as gltfpack has them."""
    document, (primitive,) = glb.document, glb.document["meshes"][0]["primitives"]
    rotations = [each["output"] for each in document["animations"][0]["samplers"][: len(ASSET.joints)]]
    for index, accessor in enumerate(document["accessors"]):
        rows, packed = plain.array(index), {"mode": "TRIANGLES" if index == primitive["indices"] else "ATTRIBUTES"}
        view = document["bufferViews"][accessor["bufferView"]]
        if index == primitive["attributes"]["NORMAL"]:
            rows, packed["filter"] = meshopt.encode_filter_oct(np.pad(rows, ((0, 0), (0, 1))), 4, 8), "OCTAHEDRAL"
            accessor |= {"componentType": 5120, "normalized": True}
            view["byteStride"] = 4
        elif index in rotations:
            rows, packed["filter"] = meshopt.encode_filter_quat(rows, 8, 16), "QUATERNION"
            accessor |= {"componentType": 5122, "normalized": True}
        span = document["bufferViews"][glb.view(meshopt.encode_gltf_buffer(rows, packed["mode"])[:cut])]
        packed |= span | {"count": len(rows), "byteStride": rows[0].nbytes}
        view |= {"buffer": 1, "byteLength": rows.nbytes, "extensions": {name: packed}}


def save_compressed(folder, name, cut=None):
    write_asset(folder / "plain.glb", ASSET)
    with build_glb(path := folder / "packed.glb") as glb:
        glb.copy(plain := Glb((folder / "plain.glb").read_bytes()))
        compress_with_draco(glb, plain, cut) if name == DRACO else compress_with_meshopt(glb, plain, cut, name)
        glb.document |= {key: [name, "KHR_mesh_quantization"] for key in ("extensionsUsed", "extensionsRequired")}
    return path


def gap(mesh, expected):
    """Compression may reorder the vertices."""
    assert mesh.volume() == pytest.approx(expected.volume(), rel=0.02)
    return KDTree(mesh.vertices).query(expected.vertices)[0].max()


@pytest.mark.parametrize("name", [DRACO, *MESHOPT])
def test_a_compressed_file_is_the_plain_one_as_a_character_and_as_a_mesh_in_a_zip(tmp_path, name):
    character = read_character(path := save_compressed(tmp_path, name))
    assert gap(character.pose(character.animations[0], 0.2), ASSET.pose(2)) < 1e-3
    assert character.pose().textures[0].uv == pytest.approx(0.5)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, "0.glb")
    assert gap(read_mesh(zipfile.Path(tmp_path / "a.zip", "0.glb")), ASSET.mesh) < 1e-3


@pytest.mark.parametrize("name", [DRACO, MESHOPT[0]])
def test_damaged_compressed_data_is_refused_by_name(tmp_path, name):
    with pytest.raises(InputError, match=r"packed\.glb cannot be read as a GLB file"):
        read_character(save_compressed(tmp_path, name, cut=30))


@pytest.mark.slow
def test_a_compressed_character_plays_a_motion_in_a_valid_file_that_needs_no_decoder(tmp_path):
    source, outputs = walker(0.2, turn=1.0), {name: tmp_path / f"{name}.glb" for name in (DRACO, MESHOPT[0])}
    for name, output in outputs.items():
        character = open_character(save_compressed(tmp_path, name), source, "cpu", silent)
        write_export(output, character.asset, character)
        played = read_character(output)
        assert gap(played.pose(played.animations[0], 0.2), source.pose(2)) < 3e-3
        assert name.encode() not in output.read_bytes()
    assert [message for message in validate(*outputs.values()) if message["severity"] < 2] == []
