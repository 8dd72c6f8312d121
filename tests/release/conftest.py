import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.release import stored


@pytest.fixture(params=stored.RELEASES)
def release(request, tmp_path, monkeypatch):
    """Makes the current folder one that the release was run in, and gives what its files gave then."""
    stored.unpack(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    expected = json.loads(Path("expected.json").read_text())
    weights = stored.weights_folder(expected["weights_sha256"])
    return SimpleNamespace(name=request.param, expected=expected, meshes=dict(np.load("expected.npz")), weights=weights)
