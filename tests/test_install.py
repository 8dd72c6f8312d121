"""The wheel, away from the clone, with no programs on the PATH. It borrows this Python's libraries."""

import os
import subprocess
import sys
import zipfile
from urllib.request import urlopen

from tests.programs import ROOT, serving


def test_the_wheel_holds_all_that_generate_and_the_app_need(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert "fourd = fourd_core.cli.main:main" in next(site.glob("*/entry_points.txt")).read_text()
    bare = {"PATH": "", "PYTHONPATH": str(site), "GRADIO_TEMP_DIR": str(tmp_path / "app")}
    fourd, place = [sys.executable, "-m", "fourd_core"], {"cwd": tmp_path, "env": os.environ | bare}

    words = ["generate", site / "fourd_core/demos/horse.mp4", "-o", "out", "--max-frames", "1", "--backbone", "compact"]
    subprocess.run([*fourd, *words, "--no-rig", "--no-trajectory"], check=True, **place)
    assert (tmp_path / "out" / "preview.mp4").stat().st_size > 1000
    with serving([*fourd, "app"], **place) as app, urlopen(f"{app.address}/config") as config:
        assert b"Make it 4D" in config.read()
