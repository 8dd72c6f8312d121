"""An output folder that a release wrote opens whole, and gives what it gave."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from fourd_core import add_rig, evaluate, export, generate, recover_trajectory
from tests.release import stored
from tests.release.stored import TOLERANCE, gap, vertices

pytestmark = pytest.mark.slow


def positions():
    return np.loadtxt("output/trajectory.csv", delimiter=",", skiprows=1, usecols=(2, 3, 4))


def test_it_is_exported_and_evaluated(release):
    assert gap(release.meshes["rig"], np.load(export("output", "rig.npz"))["vertices"]) < TOLERANCE
    assert export("output", "floor.zip", floor=True).stat().st_size
    scores = asdict(evaluate("output/meshes", "output/animation.glb", points=2000))
    for name in ("cd", "f_score", "precision", "recall"):
        assert scores[name] == pytest.approx(release.expected["scores"][name], rel=0.02)


def test_its_path_is_recovered_and_it_is_rigged_again(release):
    """From the stored meshes and masks. The field of view and the height stand."""
    before = positions()
    np.testing.assert_allclose(
        recover_trajectory("output", device="cpu").positions, before, atol=0.03 * np.abs(before).max()
    )
    before, path = json.loads(Path("output/report.json").read_text())["rig"], positions()
    rig = add_rig("output", faces=600, texture_size=128)
    assert rig.faces > before["faces"]
    assert rig.mean_overlap > before["mean_overlap"] - 0.1
    assert len(np.load(export("output", "rig.npz"))["vertices"]) == 3
    np.testing.assert_array_equal(positions(), path)


def test_generate_runs_in_it_again_and_the_releases_weights_give_the_same_meshes(release):
    options = stored.MESHES_ONLY | {"backbone": str(release.weights), "baseline": True, "skeleton": "generic"}
    assert generate("frames", "output", **options).frames_without_subject == (2,)
    assert gap(release.meshes["output"], vertices("output/meshes")) < TOLERANCE
    assert gap(release.meshes["baseline"], vertices("output/baseline/meshes")) < TOLERANCE
