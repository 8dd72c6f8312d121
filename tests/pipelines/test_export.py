import base64
import json
import zipfile

import numpy as np
import pytest

from fourd_core import InputError, export
from fourd_core.animation.retargeting import skin_weights, triangulation
from fourd_core.backbones.triposg.presets import PRESETS, SamplingPreset
from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.glb import Glb
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.json_files import read_json, write_json
from fourd_core.runs.checksums import write_checksums
from fourd_core.skeleton.body_plans import QUADRUPED
from tests.characters import OUR_NAMES, save_rigged

pytestmark = pytest.mark.slow


def joints(path):
    """Those of a quadruped in every frame of a GLB or a BVH."""
    if path.suffix == ".bvh":
        nodes, animation = vars(read_bvh(path)).values()
    else:
        nodes, (animation, *_) = (character := read_character(path)).nodes, character.animations
    chosen = [nodes.names.index(name) for name in QUADRUPED.joints]
    return np.array([nodes.world_transforms(animation, time)[chosen, :3, 3] for time in animation.key_times])


def make_generic(folder):
    (index,) = folder.glob("work/rig-*/index.json")
    write_json(index, read_json(index) | {"skeleton": "generic"})
    write_checksums(index.parent)


def test_a_bvh_is_the_floors_motion_in_metres_and_a_trim_is_part_of_it(earlier, tmp_path):
    whole = joints(floor := export(earlier, tmp_path / "a.glb", height=0.5))
    assert read_character(floor).pose().bounds[:, 1] == pytest.approx([0, 0.5], abs=0.05)
    assert whole[0, 0, ::2] == pytest.approx(0, abs=1e-6)
    part = joints(export(earlier, tmp_path / "a.bvh", height=0.5, start=0.1, end=0.4))
    assert part == pytest.approx(whole[2:6] - whole[2, 0] * (1, 0, 1), abs=1e-4)


def test_in_place_faces_z_over_the_origin(earlier, tmp_path):
    played = joints(export(earlier, tmp_path / "a.glb", in_place=True))
    x, _, z = (played[:, QUADRUPED.joints.index("withers")] - played[:, 0]).T
    assert np.degrees(np.arctan2(x, z)) == pytest.approx(0, abs=5)
    assert played[:, 0, ::2] == pytest.approx(0, abs=0.05)


def test_a_generic_rig_has_a_floor_and_a_bvh_but_fits_no_character(earlier, tmp_path):
    make_generic(earlier)
    vertices = np.load(export(earlier, tmp_path / "a.npz", in_place=True, end=0.2))["vertices"]
    assert vertices[..., 1].min(axis=1) == pytest.approx([0] * 3, abs=1e-5)
    assert len(read_bvh(export(earlier, tmp_path / "a.bvh")).animation.key_times) == 8
    with pytest.raises(InputError, match="has a generic rig, whose motion fits no other character"):
        export(earlier, tmp_path / "a.glb", onto=earlier / "animation.glb")


def test_an_asset_that_plays_its_own_motion_is_unchanged_in_every_format(earlier, tmp_path):
    """It is given as a .gltf whose buffer and texture are outside it."""
    own = Glb((floor := export(earlier, tmp_path / "floor.glb", floor=True)).read_bytes())
    (tmp_path / "my horse.bin").write_bytes(binary := own.data({}))
    view = own.document["bufferViews"][own.document["images"][0]["bufferView"]]
    picture = base64.b64encode(binary[view["byteOffset"] :][: view["byteLength"]]).decode()
    outside = {"images": [{"uri": f"data:image/jpeg;base64,{picture}"}], "buffers": [{"uri": "my%20horse.bin"}]}
    (onto := tmp_path / "horse.gltf").write_text(json.dumps(own.document | outside))

    played = export(earlier, tmp_path / "out" / "a.glb", onto=onto)
    assert joints(played) == pytest.approx(joints(floor), abs=0.03)
    assert joints(export(earlier, tmp_path / "a.bvh", onto=onto)) == pytest.approx(joints(played), abs=1e-3)
    assert (read_character(played).pose().textures[0].image == read_character(floor).pose().textures[0].image).all()
    assert len(zipfile.ZipFile(export(earlier, tmp_path / "a.zip", onto=onto, end=0.1)).namelist()) == 4


def test_one_generated_mesh_is_rigged_and_plays_the_motion(earlier, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "fast", SamplingPreset(steps=2, resolution=12, tokens=24))
    monkeypatch.setattr(triangulation, "VIEWS", triangulation.VIEWS[:2])
    monkeypatch.setattr(skin_weights, "SURFACE_VOXELS", 1000)
    played = joints(export(earlier, tmp_path / "a.glb", backbone=str(tiny_folder), device="cpu"))
    assert len(played) == 8
    assert np.ptp(played - played[:, :1], axis=0).max() > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"onto": "none.glb"}, "none.glb does not exist"),
        ({"onto": "notes.glb"}, "notes.glb cannot be read as a GLB file"),
        ({"onto": "man.glb"}, "man.glb looks like a person, and the clip's motion is that of a quadruped"),
        ({"onto": "a.glb"}, "the character's own file"),
        ({"onto": "man.glb", "backbone": "triposg"}, "--backbone must be left out with --onto"),
        ({"start": 0.6}, "--start must be at most 0.4667"),
        ({"start": 0.2, "end": 0.1}, "--end must be later than --start"),
        ({"loop": True, "end": 0.2}, "cannot be made a loop, since a loop needs at least 5 frames, and it has 3"),
    ],
)
def test_what_cannot_be_exported_is_named_and_loses_nothing(finished, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    save_rigged(tmp_path / "man.glb", OUR_NAMES)
    for name in ("a.glb", "notes.glb"):
        (tmp_path / name).write_text("These are my notes, and not a model.")
    with pytest.raises(InputError, match=message):
        export(finished.folder, "a.glb", **options)
    assert (tmp_path / "a.glb").read_text().startswith("These")
