from dataclasses import replace

import numpy as np
import pytest

from fourd_core import InputError
from fourd_core.formats.bvh import read_bvh, write_bvh
from fourd_core.skeleton.body_plans import QUADRUPED
from tests import characters

ARM = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition %s
  JOINT Arm
  {
    OFFSET 1 0 0
    CHANNELS 3 Zrotation Xrotation Yrotation
    End Site
    {
      OFFSET 2 0 0
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.5
0 1 0   0 0 0   0 0 0
4 1 0  90 90 0  90 0 0
"""


def positions(tmp_path, order, time, encoding="utf-8", newline="\n"):
    (path := tmp_path / "arm.bvh").write_text(ARM % order, encoding, newline=newline)
    motion = read_bvh(path)
    assert motion.nodes.names == ("Hips", "Arm", "Arm_End")
    return motion.nodes.world_transforms(motion.animation, time)[:, :3, 3]


def test_the_first_frame_is_the_offsets_from_the_roots_position(tmp_path):
    np.testing.assert_allclose(
        positions(tmp_path, "Zrotation Xrotation Yrotation", 0), [[0, 1, 0], [1, 1, 0], [3, 1, 0]]
    )


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("Zrotation Xrotation Yrotation", [[4, 1, 0], [4, 2, 0], [4, 2, 2]]),
        ("Xrotation Zrotation Yrotation", [[4, 1, 0], [4, 1, 1], [2, 1, 1]]),
    ],
)
def test_rotations_compose_in_the_order_of_their_channels(tmp_path, order, expected):
    np.testing.assert_allclose(positions(tmp_path, order, 0.5, "utf-8-sig", "\r\n"), expected, atol=1e-6)


@pytest.mark.parametrize("length", [40, -8])
def test_a_cut_off_file_is_refused_by_name(tmp_path, length):
    (path := tmp_path / "cut.bvh").write_text((ARM % "Zrotation Xrotation Yrotation")[:length])
    with pytest.raises(InputError, match=r"cut\.bvh cannot be read as a BVH file"):
        read_bvh(path)


def played(path, names, times):
    motion = read_bvh(path)
    nodes = [motion.nodes.names.index(name) for name in names]
    return np.array([motion.nodes.world_transforms(motion.animation, time)[nodes, :3, 3] for time in times])


@pytest.mark.parametrize("kind", ["human", "quadruped", "generic", "one frame"])
def test_a_written_file_plays_every_named_joint_where_the_asset_has_it(tmp_path, kind):
    asset = characters.walker(0 if kind == "one frame" else 1.2, turn=6)
    if kind == "quadruped":
        asset = characters.walker(1.2, QUADRUPED, turn=6)
    elif kind == "generic":
        asset = replace(asset, plan=None)
        asset.motion.translations[:, 3] += asset.motion.times[:, None]
    write_bvh(path := tmp_path / "a.bvh", asset)
    assert played(path, asset.names, asset.motion.times) == pytest.approx(characters.positions(asset), abs=1e-4)
    rows = np.loadtxt(path.read_text().split("Frame Time")[1].splitlines()[1:], ndmin=2)
    assert np.abs(np.diff(rows, axis=0)).sum(axis=0).max() < 430

    # Then it is the same whether a reader adds positions to offsets, as three.js does, or replaces them.
    motion = read_bvh(path)
    positioned = [channel.node for channel in motion.animation.channels if channel.property == "translation"]
    assert len(positioned) == 1 + (kind == "generic")
    assert not motion.nodes.translation[positioned].any()
    assert [name for name in motion.nodes.names if "offset" in name] == ["bone_03_offset"] * (kind == "generic")


def test_uneven_frames_are_resampled_without_changing_the_duration(tmp_path):
    asset, kept = characters.walker(1), [0, 1, 2, 3, 6, 7, 8, 10]
    motion = type(asset.motion)(*(array[kept] for array in vars(asset.motion).values()))
    write_bvh(path := tmp_path / "a.bvh", replace(asset, motion=motion))
    assert read_bvh(path).animation.key_times == pytest.approx(asset.motion.times)
    assert played(path, ["Hips"], asset.motion.times) == pytest.approx(characters.positions(asset)[:, :1], abs=1e-4)
