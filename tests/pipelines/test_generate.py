import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

from fourd_core import InputError, evaluate, generate
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.meshes import read_mesh
from fourd_core.runs.stores import CropStore
from tests.clips import FINISHED, MESHES_ONLY, SMALL_RIG, read, save_frames, walk
from tests.disks import files_in_use, full_disk

pytestmark = pytest.mark.slow

EXPORTS = {"Writing meshes", "Writing the animation", "Drawing the preview"}


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in sorted(folder.rglob("*.*"))}


@pytest.mark.parametrize("part", [".", "baseline"])
def test_meshes_are_closed_coloured_and_in_the_subject_frame(finished, part):
    files = sorted((finished.folder / part / "meshes").iterdir())
    assert [file.name for file in files] == [f"{index:05d}.ply" for index in range(8)]
    meshes = [trimesh.load_mesh(file) for file in files]
    assert all(mesh.is_volume for mesh in meshes)
    bounds = np.array([mesh.bounds for mesh in meshes])
    assert bounds.mean(axis=1) == pytest.approx(0, abs=1e-5)
    assert bounds.max() == pytest.approx(1, abs=1e-5)
    coat = np.median(walk().pictures[0][walk().masks[0]], axis=0)
    assert np.median(meshes[0].visual.vertex_colors, axis=0) == pytest.approx(coat, abs=15)


def test_the_animation_and_the_preview_keep_the_clips_times(finished):
    asset, flip_book = (read_character(finished.folder / part / "animation.glb") for part in (".", "baseline"))
    assert all(each.animations[0].key_times == pytest.approx(np.arange(8) / 15) for each in (asset, flip_book))
    mesh = read_mesh(finished.folder / "baseline/meshes/00003.ply")
    assert np.array_equal(flip_book.pose(flip_book.animations[0], 0.21).vertices, mesh.vertices)
    assert [frame.time for frame in read(finished.folder / "preview.mp4")] == pytest.approx(np.arange(8) / 15)


def test_masks_and_report(finished):
    assert np.array_equal(Image.open(finished.folder / "masks/00005.png"), walk().masks[5] * 255)
    report = json.loads((finished.folder / "report.json").read_text())
    assert report["format_version"] == 2
    assert (report["settings"]["backbone"], report["settings"]["window"]) == ("compact", 5)
    assert len(report["weights"]["adapters"]) == 1
    assert report["warnings"] == report["frames_without_subject"] == []
    assert report["timings"]["shapes"] > 0


def test_the_window_is_steadier_than_shared_noise_alone(frame_folder, finished, earlier):
    options = {"baseline": True, "baseline_kind": "shared-noise", **FINISHED, **MESHES_ONLY}
    shared_noise = generate(frame_folder, earlier, **options).baseline_flicker
    assert finished.flicker < 0.9 * min(shared_noise, finished.baseline_flicker)


def test_a_window_of_one_is_the_baseline_and_reuses_masks_and_features(frame_folder, finished, earlier):
    stages = set()
    generate(frame_folder, earlier, window=1, **FINISHED, **MESHES_ONLY, progress=lambda stage, *_: stages.add(stage))
    assert contents(earlier / "meshes") == contents(finished.folder / "baseline" / "meshes")
    assert stages == EXPORTS | {"Finding joints"}
    assert (earlier / "animation.glb").read_bytes() == (finished.folder / "baseline/animation.glb").read_bytes()
    assert not (earlier / "baseline").exists()


def test_a_killed_run_carries_on_to_the_same_result_which_the_seed_decides(frame_folder, truth_folder, tmp_path):
    """A copy that is taken in the middle of the rig's stage is what a kill leaves on the disk."""
    whole, killed, stages = tmp_path / "whole", tmp_path / "killed", set()

    def copy_once(*_):
        if any(whole.glob("work/rig-*.partial")) and not killed.exists():
            shutil.copytree(whole, killed)

    options = {"max_frames": 2, "trajectory": False, "seed": 1, **SMALL_RIG}
    generate(frame_folder, whole, **options, progress=copy_once)
    assert [entry.name for entry in killed.iterdir()] == ["work"]
    with pytest.raises(InputError, match="did not finish"):
        evaluate(killed, truth_folder)
    shutil.rmtree(next(killed.glob("work/shapes-*")))
    generate(frame_folder, killed, **options, progress=lambda stage, *_: stages.add(stage))
    assert {"Reading frames", "Reading image features", "Finding joints", "Making shapes"} & stages == {"Making shapes"}
    assert not any(killed.glob("work/*.partial"))
    assert contents(killed / "meshes") == contents(whole / "meshes")
    assert (killed / "animation.glb").read_bytes() == (whole / "animation.glb").read_bytes()
    generate(frame_folder, killed, **options | MESHES_ONLY | {"seed": 2})
    assert contents(killed / "meshes") != contents(whole / "meshes")


def test_one_poor_image_gives_a_result_and_warnings_in_a_folder_that_looks_like_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = save_frames(tmp_path / "frames", [walk().pictures[0][1::5, 101::5]]) / "0.png"
    result = generate(image, "2026-12-27T13:40", **SMALL_RIG)
    assert (result.times, result.flicker) == ((0,), None)
    assert "cuts the subject off" in " ".join(result.warnings)
    assert result.quality.grade == "poor" and "pixels across" in result.quality.reasons[0]
    assert trimesh.load_mesh(result.folder / "meshes/00000.ply").is_volume
    assert [len(read(video)) for video in tmp_path.glob("*/*.mp4")] == [1, 1]


def test_frames_with_no_subject_keep_their_place(tmp_path):
    pictures = [picture * (index in (1, 4)) for index, picture in enumerate(walk().pictures[:5])]
    result = generate(save_frames(tmp_path / "frames", pictures), tmp_path / "out", **SMALL_RIG)
    assert result.frames_without_subject == (0, 2, 3)
    assert result.warnings[0] == "3 of 5 frames have no subject, and repeat the nearest mesh."
    assert not set(result.rig.lost_frames) & {0, 2, 3}
    meshes = list(contents(result.folder / "meshes").values())
    assert [meshes.index(mesh) for mesh in meshes] == [0, 0, 0, 3, 3]
    assert not np.any(Image.open(result.folder / "masks/00003.png"))
    joints = np.loadtxt(result.folder / "joints.csv", delimiter=",", skiprows=1, usecols=range(3, 9)).reshape(5, -1, 6)
    np.testing.assert_array_equal(joints[2, :, :5], joints[1, :, :5])
    assert joints[2, :, 5].max() == 0 < 0.2 < joints[1, :, 5].mean() <= 1


@pytest.mark.parametrize(
    "options", [{"start": 99}, {"adapter": "none.safetensors"}, {"masks": "none"}, {"point": (-1, 0)}]
)
def test_bad_input_leaves_an_earlier_run_whole(frame_folder, earlier, options):
    before = contents(earlier)
    with pytest.raises(InputError):
        generate(frame_folder, earlier, **options)
    assert before.items() <= contents(earlier).items()


def test_a_runs_own_masks_can_be_given_back(frame_folder, earlier):
    before = contents(earlier / "meshes")
    generate(frame_folder, earlier, masks=earlier / "masks", **FINISHED, **MESHES_ONLY)
    assert contents(earlier / "meshes") == before


def test_a_late_failure_loses_neither_the_stages_nor_an_earlier_run(frame_folder, earlier, tmp_path, monkeypatch):
    monkeypatch.setattr("fourd_core.formats.glb_builder.MAX_BYTES", 1000)
    before = contents(earlier)
    for folder in (earlier, tmp_path / "new"):
        with pytest.raises(InputError, match="limit of 4 GB"):
            generate(frame_folder, folder, max_frames=1, **MESHES_ONLY)
    assert before.items() <= contents(earlier).items()
    assert any(tmp_path.glob("new/work/shapes-*/00000.mesh"))


@pytest.mark.parametrize("size", [20_000, 1_000_000], ids=["in a stage", "in the results"])
def test_a_full_disk_is_one_sentence_and_loses_nothing(frame_folder, earlier, size):
    before, options = contents(earlier), {"max_frames": 1} if size < 100_000 else {}
    with pytest.raises(InputError, match=r"earlier cannot be written \(.*File too large"), full_disk(size):
        generate(frame_folder, earlier, **options, **FINISHED, **MESHES_ONLY)
    assert before.items() <= contents(earlier).items()
    assert not any(earlier.glob("work/*.partial"))


def test_stored_conditions_keep_no_file_mapped(earlier, backbone):
    crops = CropStore(next(earlier.glob("work/crops-*")))
    conditions = list(crops.conditions([0, 1], backbone.condition_type, backbone.device))
    assert (len(conditions), files_in_use(earlier)) == (2, [])


@pytest.mark.gpu
def test_a_gpu_gives_the_cpus_shapes(frame_folder, tmp_path):
    for device in ("cpu", "cuda"):
        generate(frame_folder, tmp_path / device, device=device)
    assert evaluate(tmp_path / "cuda", tmp_path / "cpu").cd < 0.02
