import subprocess
import sys

import pytest

from tests.programs import ROOT


@pytest.mark.slow
def test_the_device_dependent_code_runs_on_a_pretend_gpu(data, tmp_path):
    """In its own process, since the device cannot be unregistered."""
    command = [sys.executable, "-m", "pytest", "-n0", "--tb=short", f"--basetemp={tmp_path}"]
    subprocess.run([*command, "tests/devices/on_pretend_device.py"], cwd=ROOT, check=True)
