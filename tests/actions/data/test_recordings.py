import shutil
from itertools import product

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pypcd4 import Encoding, PointCloud
from scipy.io import savemat

from fourd_core import InputError
from fourd_core.actions.data.depth_images import frames_first
from fourd_core.actions.data.recordings import read_recording
from fourd_core.formats.point_clouds import read_cloud
from fourd_core.formats.point_tables import read_table
from fourd_core.settings import RecordingSettings
from tests.recordings import cloud_video, demo, depths

VIDEO = cloud_video("side kick", 40)[::4].round() / 8
DEPTHS = depths("side kick")[::4]


def assert_same_points(path, clean, **options):
    np.testing.assert_allclose(read_recording(path, RecordingSettings(**options)).points, clean.points, atol=1e-3)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    np.save(path := tmp_path_factory.mktemp("clean") / "clean.npy", VIDEO)
    return read_recording(path)


def text(header="", mark=" ", encoding="utf-8", decimal=".", before="", after="", end="\n"):
    def write(path, points):
        rows = (before + mark.join(str(x).replace(".", decimal) for x in point) + after for point in points)
        path.write_bytes((header + end.join(rows) + end).encode(encoding))

    return write


WRITERS = {
    "binary.ply": lambda path, points: trimesh.PointCloud(points).export(path),
    "ascii.PLY": lambda path, points: trimesh.PointCloud(points).export(path, encoding="ascii"),
    "ascii.pcd": lambda path, points: PointCloud.from_xyz_points(points).save(path, Encoding.ASCII),
    "packed.pcd": lambda path, points: PointCloud.from_xyz_points(points).save(path, Encoding.BINARY_COMPRESSED),
    "points.npy": np.save,
    "coloured.npy": lambda path, points: np.save(path, np.hstack([points, points * 0 + 255])),
    "coloured.ply": lambda path, points: trimesh.PointCloud(points, (255, 0, 0)).export(path),
    "coloured.pcd": lambda path, points: PointCloud.from_xyzrgb_points(np.pad(points, ((0, 0), (0, 1)))).save(path),
    "plain.xyz": text(),
    "coloured.xyz": text("//X Y Z R G B\n", after="  255 0 0"),
    "commented.txt": text("# from the scanner\n", "\t", end="\r"),
    "marked.csv": text("", ",", "utf-8-sig", end="\r\n"),
    "indexed.csv": text('"","X (m)","Y (m)","Z (m)"\n', ",", before="7,"),
    "german.csv": text("sep=;\r\nx;y;z\r\n", ";", "utf-8-sig", ",", end="\r\n"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_folder_or_zip_of_frames_is_the_array(name, clean, tmp_path):
    (folder := tmp_path / "prise n° 1").mkdir()
    for index, points in enumerate(VIDEO, start=1):
        WRITERS[name](folder / f"{index} {name}", points)
    for stray in (".DS_Store", "Thumbs.db", "preview.png"):
        (folder / stray).write_text("stray")
    assert_same_points(folder, clean)
    assert_same_points(tmp_path / shutil.make_archive(tmp_path / "frames", "zip", tmp_path, folder.name), clean)


def test_other_layouts_of_the_same_points(clean, tmp_path):
    np.savez(tmp_path / "named.npz", times=np.arange(len(VIDEO)), points=VIDEO)
    np.savez_compressed(tmp_path / "frames.npz", *VIDEO)
    savemat(tmp_path / "cloud.mat", {"cloud": VIDEO})
    rows = np.column_stack([np.arange(len(VIDEO)).repeat(40), VIDEO.reshape(-1, 3)])
    np.savetxt(tmp_path / "long.csv", rows, delimiter=",", header="frame,x,y,z", comments="")
    for columns in (1, 3, 6):
        np.save(tmp_path / f"coloured{columns}.npy", np.pad(VIDEO, ((0, 0), (0, 0), (0, columns)), constant_values=9))
    np.savez(tmp_path / "apart.npz", rgb=0 * VIDEO, xyz=VIDEO)
    np.save(tmp_path / "far.npy", np.asfortranarray(VIDEO + 5e8).astype(">f8"))
    np.save(tmp_path / "padded.npy", np.hstack([VIDEO, VIDEO * np.nan, VIDEO * 0, VIDEO + np.inf]))
    for path in tmp_path.iterdir():
        assert_same_points(path, clean)
    np.save(tmp_path / "opencv.npy", VIDEO * (1, -1, -1))
    assert_same_points(tmp_path / "opencv.npy", clean, axes="y-down")
    np.save(tmp_path / "blender.npy", VIDEO[..., [0, 2, 1]] * (1, -1, 1))
    assert_same_points(tmp_path / "blender.npy", clean, axes="z-up")
    np.save(tmp_path / "sideways.npy", VIDEO[..., [1, 0, 2]] * (-1, 1, 1))
    assert_same_points(tmp_path / "sideways.npy", clean, rotate=90)


@pytest.mark.parametrize("name", ["binary.ply", "ascii.pcd", "plain.xyz"])
def test_empty_frames_keep_their_place_in_time(name, tmp_path):
    for index, count in enumerate([40, 30, 0, 35]):
        WRITERS[name](tmp_path / f"{index}{name}", VIDEO[index, :count] if count else np.full((1, 3), np.nan))
    assert read_recording(tmp_path).frame_indices.tolist() == [0, 1, 3]


def test_every_way_to_store_depth_gives_the_same_points(tmp_path):
    savemat(tmp_path / "msr.mat", {"depth": np.moveaxis(DEPTHS, 0, 2)})
    clean = read_recording(tmp_path / "msr.mat")
    assert clean.fps == 15
    assert np.ptp(clean.points[0, :, 1]) == pytest.approx(1750, rel=0.05)
    np.concatenate([[len(DEPTHS), 320, 240], DEPTHS.ravel()]).astype("<u4").tofile(tmp_path / "msr.bin")
    assert_same_points(tmp_path / "msr.bin", clean)
    np.save(tmp_path / "stack.npy", np.where(DEPTHS > 0, DEPTHS, np.nan))
    assert_same_points(tmp_path / "stack.npy", clean, focal=280)
    np.savez(tmp_path / "first.npz", depth=DEPTHS)
    np.savez(tmp_path / "frames.npz", *DEPTHS)
    np.save(tmp_path / "last.npy", np.moveaxis(DEPTHS, 0, 2))
    np.save(tmp_path / "torch.npy", DEPTHS[:, None])
    savemat(tmp_path / "matlab.mat", {"video": np.moveaxis(DEPTHS, 0, 2)[:, :, None]})
    for name in ("first.npz", "frames.npz", "last.npy", "torch.npy", "matlab.mat"):
        assert_same_points(tmp_path / name, clean, focal=280)
    np.save(tmp_path / "sideways.npy", np.rot90(DEPTHS, axes=(1, 2)))
    assert_same_points(tmp_path / "sideways.npy", clean, focal=280, rotate=90)


@pytest.mark.parametrize(
    ("name", "beside"),
    [
        ("{}.png", "notes.txt"),
        ("{}.TIFF", "notes.txt"),
        ("{}.npy", "intrinsics.npy.txt"),
        ("depth/{}.png", "confidence/{}.png depth_colour/{}.png imu.csv odometry.csv camera_matrix.csv"),
        ("Depth_Maps/{}.npy", "rgb/{}.png poses.npy"),
        ("depth_{}.png", "color_{}.png"),
    ],
)
def test_depth_frames_are_found_among_a_capture_apps_other_files(name, beside, tmp_path):
    np.save(tmp_path / "clean.npy", frames := DEPTHS[:3, ::2, ::2])
    for index, pattern in product(range(3), [*beside.split(), name]):
        (path := tmp_path / "depth take" / pattern.format(index)).parent.mkdir(parents=True, exist_ok=True)
        if pattern != name:
            path.write_text("stray")
        elif path.suffix == ".npy":
            np.save(path, frames[index, ..., None])
        else:
            Image.fromarray(frames[index].astype(np.float32 if path.suffix == ".TIFF" else np.uint16)).save(path)
    for path in ("depth take", shutil.make_archive(tmp_path / "take", "zip", tmp_path, "depth take")):
        assert_same_points(tmp_path / path, read_recording(tmp_path / "clean.npy"))


@pytest.mark.parametrize(("array", "cause"), [(VIDEO, r"shape \(11, 40, 3\)"), (np.array([None]), "[oO]bject")])
def test_a_frame_that_is_another_kind_of_array_is_named(array, cause, tmp_path):
    np.save(tmp_path / "0.npy", VIDEO[0])
    np.save(tmp_path / "1.npy", array)
    with pytest.raises(InputError, match=f"1.npy .*{cause}"):
        read_recording(tmp_path)


@pytest.mark.parametrize("count", [33, 45, 60, 80, 200])
@pytest.mark.parametrize(("columns", "travel"), [(slice(None), 0), (slice(20, 60), 0), (slice(None), 20)])
def test_the_frame_axis_is_found_whatever_the_number_of_frames(count, columns, travel):
    small = depths("jogging")[:, ::4, ::4]
    shifts = np.linspace(-travel / 2, travel / 2, count).astype(int)
    frames = np.array([np.roll(small[i % len(small)], shift, axis=1)[:, columns] for i, shift in enumerate(shifts)])
    for stack, usually_last in product((frames, np.moveaxis(frames, 0, 2)), (False, True)):
        assert np.array_equal(frames_first(stack, usually_last), frames)


def test_an_output_folder_and_its_glb_give_the_same_points(finished):
    recording = read_recording(finished.folder)
    assert len(recording.points) == pytest.approx(len(finished.times), abs=1)
    assert_same_points(finished.folder / "animation.glb", recording)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((0, 50, 3)), "is empty"),
        (np.zeros((9, 0, 3)), "is empty"),
        (np.full((9, 50, 3), np.nan), "is empty"),
        (np.ones((9, 50, 3)), "is empty"),
        (VIDEO[:1], "a single frame"),
        (VIDEO[0], "a single frame"),
        (VIDEO[..., :2], r"shape \(11, 40, 2\)"),
        (np.ones((40, 500, 5)), r"shape \(40, 500, 5\): its axes"),
        (VIDEO.mT, r"shape \(11, 3, 40\)"),
        (VIDEO[None], r"shape \(1, 11, 40, 3\)"),
        (np.array(3.0), r"shape \(\)"),
        (VIDEO.astype(str), "no array of real numbers"),
        (np.array([VIDEO[0], None], object), "[oO]bject"),
        (np.zeros((36_001, 1, 3), np.int8), "past the limit of 36,000"),
    ],
)
@pytest.mark.parametrize(("name", "save"), [("bad.npy", np.save), ("bad.npz", np.savez)])
def test_a_bad_array_is_refused_with_the_cause(array, cause, name, save, tmp_path):
    save(tmp_path / name, array)
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        read_recording(tmp_path / name)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".bin", ".zip", ".glb", ".csv", ".ply", ".mp4"])
@pytest.mark.parametrize(
    "content", [b"", b"not this kind of file\n" * 20, demo("bend").read_bytes()[:900]], ids=["empty", "text", "cut"]
)
def test_an_empty_mislabelled_or_truncated_file_is_named(suffix, content, tmp_path):
    (tmp_path / f"bad{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"bad{suffix}"):
        read_recording(tmp_path / f"bad{suffix}")


@pytest.mark.parametrize("name", ["binary.ply", "packed.pcd", "plain.xyz"])
def test_a_damaged_frame_is_named(name, tmp_path):
    for index in range(3):
        WRITERS[name](path := tmp_path / f"{index}{name}", VIDEO[index])
    for content in (path.read_bytes()[:-14], b"\xff\xfe not points"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"2{name}"):
            read_recording(tmp_path)


def test_colour_pictures_are_not_depth(frame_folder):
    with pytest.raises(InputError, match="is a colour picture"):
        read_recording(frame_folder)


@given(st.text('0123456789.,;-e xyz\t\n"#', max_size=60))
def test_any_table_gives_points_or_a_message(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(content)
    try:
        assert read_table(path)[0].shape[1:] == (3,)
    except InputError as error:
        assert "any.csv" in str(error)


@given(
    arrays(float, st.tuples(st.integers(1, 4), st.just(3)), elements=st.floats(-1e20, 1e20)),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.booleans(),
)
def test_any_points_survive_any_usual_spelling(tmp_path_factory, points, marks, end, encoding, named):
    header, path = (marks[0].join("XYZ") + end) * named, tmp_path_factory.getbasetemp() / "spelt.csv"
    text(header, marks[0], encoding, marks[1], end=end)(path, points)
    assert np.array_equal(read_table(path)[0], points)


@given(st.lists(st.sampled_from([0, 1, 2, 40, 2**31, 2**32 - 1]), min_size=3, max_size=3), st.binary(max_size=20))
def test_any_header_of_msr_depth_gives_a_recording_or_a_message(tmp_path_factory, header, pattern):
    (path := tmp_path_factory.getbasetemp() / "any.bin").write_bytes(np.array(header, "<u4").tobytes() + pattern * 999)
    try:
        assert np.isfinite(read_recording(path).points).all()
    except InputError as error:
        assert "any.bin" in str(error)


def test_a_table_skips_blank_rows_and_names_a_missing_column(tmp_path):
    (path := tmp_path / "points.csv").write_text("frame,x,y,z\n0,1,2,3\n,,,\n")
    assert [part.tolist() for part in read_table(path)] == [[[1, 2, 3]], [0]]
    path.write_text("frame,x,y\n0,1,2\n")
    with pytest.raises(InputError, match="no column named z"):
        read_table(path)
    path.write_text("x_px,y_px,x_m,y_m,z_m\n0,1,2,3,4\n")
    with pytest.raises(InputError, match="x_px and x_m: name the one to use x"):
        read_table(path)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("//X,Y,Z\n40\n", "{x},{y},{z}"),
        ("40\n", "{x} {y} {z} -1200 255 0 0"),
        ("Scan 3 of the hall\n\nX;Y;Z\nm;m;m\n", "{x};{y};{z}"),
        ("X (m) Y (m) Z (m)\n", "{x} {y} {z}"),
        ("id,x_m,y_m,z_m\n", "{i}.0000,{x},{y},{z}"),
        ("name,posZ,posY,posX\n", "P{i},{z},{y},{x}"),
        ("frame_id,normal_x,normal_y,normal_z,x,y,z\n", "camera,0,0,1,{x},{y},{z}"),
        ("# time x y z\n", "0.5 {x} {y} {z}"),
        ("# x y z\n", "{x},{y},{z}"),
        ("id,east,north,up\n", "{i},{x},{y},{z}"),
        (",0,1,2\n", "{i},{x},{y},{z}"),
        ("0,1,2\n", "{x},{y},{z}"),
        ('"x" "y" "z"\n', '"{i}" {x} {y} {z}'),
        ("", "{i}\t{x}\t{y}\t{z}"),
        ("x,y,z\n", "{x},{y},{z},"),
        ("x,y,z,note\n", "{x},{y},{z},"),
    ],
)
def test_titles_counts_indices_and_other_columns_are_not_taken_for_points(header, row, tmp_path):
    rows = (row.format(i=i, x=x, y=y, z=z) for i, (x, y, z) in enumerate(VIDEO[0]))
    (path := tmp_path / "points.txt").write_text(header + "\n".join(rows))
    assert np.array_equal(read_cloud(path), VIDEO[0])


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("", "7,{x},{y},{z}", "may be an index or a time"),
        ("", "{i}.25 {x} {y} {z}", "may be an index or a time"),
        ("", "{x:.0f} {y} {z} 0.5", "may be an index or a time"),
        ("x y z\n", "{i}0 {y} {z} 255", "3 names for 4 columns"),
        ("point id x y z\n", "{i} {x} {y} {z}", "5 names for 4 columns"),
        ("x,y,z\n", "1,5,2,5,{i},5", "3 names for 6 columns"),
        ("x y z r\n1 2 3 4\n", "{x} {z} 255", "number of columns changed"),
        ("x;y;z\n", "1,250;{i};980", "may separate thousands"),
        ("x,y,z\n", '"1,250",{y},{z}', "may separate thousands"),
    ],
)
def test_columns_that_could_be_meant_in_two_ways_are_refused(header, row, cause, tmp_path):
    rows = (row.format(i=i, x=x, y=y, z=z) for i, (x, y, z) in enumerate(VIDEO[0]))
    (path := tmp_path / "points.txt").write_text(header + "\n".join(rows))
    with pytest.raises(InputError, match=f"points.txt .*{cause}"):
        read_cloud(path)


def test_whole_number_coordinates_are_not_taken_for_an_index(tmp_path):
    points = np.sort(VIDEO[0].round(), axis=0)
    np.savetxt(path := tmp_path / "voxels.xyz", np.hstack([points, points * 0 + 255]), "%d")
    assert np.array_equal(read_cloud(path), points)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("empty", ["element face 0\n", "element face 0\nproperty list uchar int vertex_indices\n"])
@pytest.mark.parametrize(("count", "end"), [(40, "\n"), (40, "\r\n"), (0, "\n")])
def test_a_ply_may_have_empty_and_unknown_elements(encoding, empty, count, end, tmp_path):
    header = f"ply\nformat {encoding} 1.0\nelement vertex {count}\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += f"{empty}element camera 1\nproperty float focal\nend_header\n"
    points = VIDEO[0, :count]
    body = np.append(points, 280).astype(">f4" if "big" in encoding else "<f4").tobytes()
    if encoding == "ascii":
        body = ("".join(f"{x} {y} {z}{end}" for x, y, z in points) + f"280{end}").encode()
    (path := tmp_path / "pcl.ply").write_bytes(header.replace("\n", end).encode() + body)
    assert np.array_equal(read_cloud(path), points)
