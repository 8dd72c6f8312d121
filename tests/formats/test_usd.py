from dataclasses import replace

import numpy as np
import pytest

from fourd_core.formats.usd import write_usdz
from fourd_core.geometry.mesh import Texture
from tests.animation.test_edits import wagging
from tests.disks import full_disk


def test_a_full_disk_is_an_error_and_never_a_truncated_package(tmp_path):
    pytest.importorskip("pxr", reason="needs usd-core")
    asset = wagging(np.zeros(2))
    texture = Texture(np.zeros((4, 4, 3), np.uint8), np.zeros((len(asset.mesh.faces), 3, 2)))
    asset = replace(asset, mesh=asset.mesh.textured(texture))
    write_usdz(tmp_path / "whole.usdz", asset)
    size = (tmp_path / "whole.usdz").stat().st_size
    for limit in (size // 3, size - 10):
        with pytest.raises(OSError, match="may be full"), full_disk(limit):
            write_usdz(tmp_path / "a.usdz", asset)
        assert not (tmp_path / "a.usdz").exists()
