import numpy as np
import pytest

from fourd_core import InputError, recognize
from fourd_core.actions.data.datasets import open_dataset
from fourd_core.actions.data.recordings import read_colour_video
from fourd_core.runtime.hub import shipped


@pytest.mark.slow
def test_a_real_person_filmed_from_the_side_is_scanned_upright_from_the_front(data):
    recording = read_colour_video(data / "videos" / "sv4d_hike" / "video.mp4", end=0.2)
    assert (recording.frame_indices.tolist(), recording.fps) == ([0, 1, 2], 15)
    assert recording.person.legs_in_view
    points = recording.points[0] - np.median(recording.points[0], axis=0)
    assert np.ptp(points[:, 1]) == pytest.approx(1.65, abs=0.15)
    chest, shins = points[abs(points[:, 1] - 0.35) < 0.1], points[points[:, 1] < -0.6]
    assert np.ptp(chest[:, 0]) > 1.5 * np.ptp(chest[:, 2])
    assert np.ptp(shins[:, 2]) > 0.3  # His stride, across the picture, is now towards the camera.


@pytest.mark.slow
def test_an_animal_is_refused():
    with pytest.raises(InputError, match="looks like a quadruped: film one person"):
        read_colour_video(shipped("demos") / "horse.mp4", end=0.15)


def test_a_file_that_is_no_video_is_named(tmp_path):
    (tmp_path / "clip.mp4").write_text("notes")
    with pytest.raises(InputError, match=r"clip\.mp4"):
        recognize(tmp_path / "clip.mp4")


def test_a_class_takes_its_videos_only_if_it_has_no_depth_recordings(tmp_path):
    for name in ("bow/1.npy", "bow/1.mp4", "wave/1.MOV"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [example.path.name for example in open_dataset(tmp_path, "folders").examples] == ["1.npy", "1.MOV"]
