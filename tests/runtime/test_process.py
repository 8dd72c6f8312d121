import os
import subprocess
import sys

import pytest

from tests.programs import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")
def test_the_command_limits_spinning_before_torch_starts_its_threads(tmp_path):
    variables = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    command = [sys.executable, "-m", "fourd_core", "rig", tmp_path / "missing"]
    run = subprocess.run(command, cwd=ROOT, env=variables | {"OMP_DISPLAY_ENV": "verbose"}, capture_output=True)
    assert b"GOMP_SPINCOUNT = '1000'" in run.stderr
