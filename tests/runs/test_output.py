import math
from pathlib import Path

import numpy as np
import pytest

from fourd_core.errors import InputError
from fourd_core.formats.clips import Frame
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.json_files import write_json
from fourd_core.runs.output import open_output
from fourd_core.runtime.hashing import settings_hash
from tests.disks import full_disk


def finish_a_run(path):
    with open_output(path) as folder:
        (folder.draft / "meshes").mkdir()
        (folder.draft / "meshes" / "00000.ply").touch()
        folder.finish({}, {})


def test_a_stage_is_made_once_for_its_settings_and_its_codes_version(tmp_path):
    made = []
    for settings, version in (("a", 1), ("a", 1), ("b", 1), ("a", 2), ("a", 2)):
        with open_output(tmp_path) as folder:
            folder.stage("masks", settings, made.append, version)
    assert len(made) == 3


@pytest.mark.parametrize(("stages", "kept"), [([], False), (["frames"], False), (["frames", "masks"], True)])
def test_bad_input_removes_a_new_folder_unless_it_holds_costly_work(tmp_path, stages, kept):
    with pytest.raises(InputError), open_output(tmp_path / "new") as folder:
        for name in stages:
            folder.stage(name, 1, lambda path: None)
        raise InputError
    assert (tmp_path / "new").exists() == kept


def test_a_frame_that_does_not_fit_on_the_disk_is_not_kept(tmp_path, rng):
    pixels = np.dstack([rng.integers(256, size=(64, 64, 3), dtype=np.uint8), np.full((64, 64), 255, np.uint8)])
    with pytest.raises(InputError, match="cannot be written"), full_disk(4000), open_output(tmp_path) as folder:
        folder.stage("frames", 1, lambda path: FrameStore(path).write([Frame(0, 0, pixels)], []))
    assert not any(tmp_path.glob("work/frames*"))


def test_a_folder_that_a_full_disk_refused_can_be_used_later(tmp_path):
    with pytest.raises(InputError, match="cannot be used"), full_disk(1), open_output(tmp_path):
        pass
    finish_a_run(tmp_path)


@pytest.mark.parametrize("cancel", [KeyboardInterrupt, TimeoutError])
def test_a_cancelled_run_frees_its_folder(tmp_path, cancel):
    with pytest.raises(cancel), open_output(tmp_path):
        raise cancel
    finish_a_run(tmp_path)


def test_an_interrupted_stage_is_made_again(tmp_path):
    def interrupted(path):
        (path / "half").touch()
        raise KeyboardInterrupt

    with open_output(tmp_path) as folder:
        with pytest.raises(KeyboardInterrupt):
            folder.stage("masks", 1, interrupted)
        stage = folder.stage("masks", 1, lambda path: (path / "whole").touch())
    assert {file.name for file in stage.iterdir()} == {"whole", "checksums.json"}


@pytest.mark.parametrize("earlier_run", [False, True])
@pytest.mark.parametrize("name", ["thesis.tex", "meshes/edited.ply", "masks/notes/00000.png"])
def test_a_folder_with_anything_else_in_it_is_refused(tmp_path, earlier_run, name):
    if earlier_run:
        finish_a_run(tmp_path)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not from an earlier run"), open_output(tmp_path):
        pass
    assert (tmp_path / name).read_text() == "mine"


def test_a_users_own_masks_folder_is_not_taken_for_a_run(tmp_path):
    (tmp_path / "masks").mkdir()
    (tmp_path / "masks" / "00000.png").touch()
    with pytest.raises(InputError, match="holds masks"), open_output(tmp_path):
        pass


def test_a_file_managers_hidden_files_are_ignored(tmp_path):
    finish_a_run(tmp_path)
    (tmp_path / "meshes" / ".DS_Store").touch()
    with open_output(tmp_path) as folder:
        assert folder.path == tmp_path


def test_a_newer_format_is_left_alone(tmp_path):
    finish_a_run(tmp_path)
    write_json(tmp_path / "work" / "manifest.json", {"format_version": 99})
    with pytest.raises(InputError, match="newer fourd"), open_output(tmp_path):
        pass


def test_two_runs_cannot_share_a_folder(tmp_path):
    with open_output(tmp_path), pytest.raises(InputError, match="in use"), open_output(tmp_path):
        pass


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match="cannot be used as the output folder"), open_output(tmp_path / "a"):
        pass


@pytest.mark.parametrize(("kept", "cause"), [(0, "is empty"), (10, "is damaged")])
def test_a_stored_frame_that_was_cut_off_is_named(kept, cause, tmp_path):
    store, path = FrameStore(tmp_path), tmp_path / "00000.jpg"
    store.write([Frame(0.0, 0, np.full((8, 8, 4), 255, np.uint8))], [])
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=rf"00000\.jpg.*{cause}"):
        store.image(0)


def touch(path):
    (path / "00000.mesh").write_bytes(b"whole")


def test_equal_settings_give_one_key():
    equal = [0, 0.0, -0.0, False, np.float32(0)], [(1, 2.5), [1.0, 2.5], np.array([1, 2.5])], [Path("a"), "a"]
    for values in (*equal, [{"a": 1, "b": None}, {"b": None, "a": 1.0}]):
        assert len({settings_hash([value]) for value in values}) == 1
    unequal = [0, 1, 1.5, "1", None, "None", [1], [[1]], math.inf, 2**62, 2**62 + 1]
    assert len(set(map(settings_hash, unequal))) == len(unequal)


def test_a_stage_is_deleted_only_once_nothing_holds_it(tmp_path):
    with open_output(tmp_path) as folder:
        held, stale = FrameStore(folder.stage("frames", 1, touch)), folder.stage("frames", 2, touch)
        FrameStore(held.folder)
    finish_a_run(tmp_path)
    assert (held.folder.exists(), stale.exists()) == (True, False)
    del held
    finish_a_run(tmp_path)
    assert not any(tmp_path.glob("work/frames-*"))


@pytest.mark.parametrize("name", ["00000.mesh", "checksums.json"])
@pytest.mark.parametrize("content", [None, b"", b"whale"])
def test_a_damaged_stage_is_made_again(tmp_path, name, content):
    with open_output(tmp_path) as folder:
        file = folder.stage("shapes", 1, touch) / name
        before = file.read_bytes()
        file.unlink() if content is None else file.write_bytes(content)
        folder.stage("shapes", 1, touch)
    assert file.read_bytes() == before


def test_a_damaged_manifest_is_replaced_or_named(tmp_path):
    finish_a_run(tmp_path)
    (tmp_path / "work" / "manifest.json").write_text("{")
    finish_a_run(tmp_path)
    for name in ("work/manifest.json", "report.json"):
        (tmp_path / name).write_text("{")
    with pytest.raises(InputError, match=r"manifest\.json is damaged"):
        finish_a_run(tmp_path)


@pytest.mark.parametrize("name", ["work.partial", ".mine.glb.partial"])
def test_what_a_killed_run_or_export_left_blocks_nothing(tmp_path, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / "mine.glb").touch()
    finish_a_run(tmp_path)
    finish_a_run(tmp_path)
