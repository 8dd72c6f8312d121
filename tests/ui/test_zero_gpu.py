import os
import subprocess
import sys

import pytest

from tests.programs import PATIENCE, ROOT, free_port


@pytest.mark.slow
def test_the_app_under_the_real_spaces_package(tmp_path):
    """In a process of its own, since `spaces` reads these on import and then patches torch for good."""
    (tmp_path / "cgroup").write_text("0::/space")
    variables = {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{free_port()}",
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(tmp_path / "cgroup"),
        "CUDA_VISIBLE_DEVICES": "",
    }
    command = [sys.executable, "-m", "pytest", "-n0", "-q", "-x", "tests/ui/on_zero_gpu.py"]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    subprocess.run(command, cwd=ROOT, env=inherited | variables, check=True, timeout=2 * PATIENCE)
