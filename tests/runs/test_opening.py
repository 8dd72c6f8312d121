import errno
import os
import re

import pytest
from filelock import FileLock

from fourd_core import InputError, add_rig, export
from fourd_core.formats.json_files import read_json, write_json
from fourd_core.runs.opening import open_run, read_run

pytestmark = pytest.mark.slow


def test_a_report_reads_back_as_it_was_made(finished):
    with read_run(finished.folder) as run:
        read, made = vars(run.report), vars(finished)
    assert vars(read.pop("trajectory")).items() <= vars(made["trajectory"]).items()
    assert read.items() <= made.items()


def test_any_damaged_file_is_named_with_or_without_checksums(earlier, tmp_path):
    def assert_named(file, content):
        whole = file.read_bytes()
        file.write_bytes(content(whole))
        with pytest.raises(InputError, match=re.escape(str(file))):
            export(earlier, tmp_path / "a.glb", floor=True)
        file.write_bytes(whole)

    names = "report.json", "work/manifest.json", "work/frames-*/index.json", "work/shapes-*/00001.mesh"
    shapes = read_json(earlier / names[1])["stages"]["shapes"]
    files = [next(earlier.glob(name.replace("shapes-*", shapes))) for name in names]
    files += [*earlier.glob("work/rig-*/asset.*"), *earlier.glob("work/path-*/background.*")]
    for file in files:
        assert_named(file, lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]))
    for checksums in earlier.glob("work/*/checksums.json"):
        checksums.unlink()
    for file in files:
        assert_named(file, lambda whole: whole[: len(whole) // 2])


def test_export_writes_nothing_to_the_run_and_needs_no_lock(earlier, tmp_path, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(FileLock, "acquire", read_only)
    before = {path: path.stat().st_mtime_ns for path in earlier.rglob("*")}
    assert export(earlier, tmp_path / "a.glb", floor=True).exists()
    assert before == {path: path.stat().st_mtime_ns for path in earlier.rglob("*")}
    with pytest.raises(InputError, match="Read-only file system"):
        add_rig(earlier)


def test_a_run_that_is_being_changed_or_is_newer_is_not_read(earlier):
    with open_run(earlier), pytest.raises(InputError, match="in use"), read_run(earlier):
        pass
    write_json(earlier / "report.json", {"format_version": 99})
    with pytest.raises(InputError, match="newer fourd"), read_run(earlier):
        pass
