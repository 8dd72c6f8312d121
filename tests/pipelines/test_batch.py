from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from PIL import Image

from fourd_core import InputError, generate_many
from fourd_core.pipelines.batch import folder_names, relative_names
from tests.clips import MESHES_ONLY, save_frames, walk
from tests.programs import launched


@pytest.mark.parametrize(
    ("clips", "names"),
    [
        ("a/x.mp4", [""]),
        ("a/x.mp4 b/y.gif", ["x", "y"]),
        ("a/video.mp4 b/Video.mp4", ["a-video-mp4", "b-Video-mp4"]),
        ("x.mp4 ...mp4", ["x-mp4", "---mp4"]),
    ],
)
def test_every_clip_has_a_folder_of_its_own(clips, names):
    assert folder_names(list(map(Path, clips.split()))) == names


def test_clips_on_two_windows_drives_are_told_apart():
    paths = map(PureWindowsPath, ("C:/clips/a.mp4", "D:/clips/a.mp4", "//nas/share/a.mp4"))
    assert relative_names(list(paths)) == ["C-clips-a-mp4", "D-clips-a-mp4", "nasshare-a-mp4"]


@pytest.mark.slow
def test_a_bad_clip_stops_no_other_and_each_has_its_own_masks(frame_folder, tmp_path):
    (tmp_path / "bad.mp4").touch()
    mask = save_frames(tmp_path / "masks" / "3", [walk().masks[0]]) / "0.png"
    clips = [tmp_path / "bad.mp4", frame_folder / "3.png"]
    (_, bad), (_, good) = generate_many(clips, tmp_path / "out", masks=tmp_path / "masks", **MESHES_ONLY)
    assert isinstance(bad, InputError)
    assert list((tmp_path / "out").iterdir()) == [good.folder]
    assert (np.array(Image.open(good.folder / "masks/00000.png")) > 0).tolist() == np.array(Image.open(mask)).tolist()


@pytest.mark.slow
def test_two_processes_share_the_clips_and_outlast_a_bad_one(frame_folder, tmp_path):
    (tmp_path / "bad.mp4").touch()
    clips = [tmp_path / "bad.mp4", frame_folder / "0.png", tmp_path / "absent.mp4", frame_folder / "1.png"]
    run = launched("generate", *clips, "-o", tmp_path / "out", "--no-rig", "--no-trajectory", "--skeleton", "generic")
    assert (run.returncode != 0, run.stdout.count("Wrote 1 mesh"), run.stderr.count("bad.mp4 is empty")) == (True, 2, 1)
    assert sorted(report.parent.name for report in tmp_path.glob("out/*/report.json")) == ["0", "1"]
