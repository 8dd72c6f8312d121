"""An adapter or a recogniser that a release wrote gives what it gave."""

from dataclasses import asdict
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from fourd_core import generate, recognize
from fourd_core.actions.model.storage import read_autoencoder, read_recogniser
from tests.release import stored
from tests.release.stored import TOLERANCE, gap, vertices

pytestmark = pytest.mark.slow


def meshes_with(adapter):
    generate("frames", "out", adapter=adapter, skeleton="generic", **stored.MESHES_ONLY)
    return vertices("out/meshes")


def test_adapters_find_their_network_and_give_the_same_meshes(release):
    """With its weights at zero one does not, so the tolerance would notice an adapter that was ignored."""
    gaps = {name: gap(release.meshes[name], meshes_with(f"{name}.safetensors")) for name in stored.FINETUNES}
    assert max(gaps.values()) < TOLERANCE, gaps

    with safe_open("glb.safetensors", "numpy") as file:
        save_file({name: 0 * x for name, x in load_file("glb.safetensors").items()}, "zeroed", file.metadata())
    assert gap(release.meshes["glb"], meshes_with("zeroed")) > 10 * TOLERANCE


def chances(verdict):
    return {guess["label"]: guess["confidence"] for guess in verdict["top"]}


def test_a_recogniser_gives_the_same_answers(release):
    recognitions = release.expected["recognitions"]
    for then in recognitions:
        now = asdict(recognize(then["file"], model="recogniser.safetensors"))
        assert (now["label"], now["unsure"]) == (then["label"], then["unsure"])
        assert chances(now) == pytest.approx(chances(then), abs=2e-3)
    live = asdict(stored.streamed("recogniser.safetensors", recognitions[0]["file"]))
    assert chances(live) == pytest.approx(chances(release.expected["streamed"]), abs=2e-3)
    assert read_recogniser(Path("segmenter.safetensors")).network.per_frame
    assert read_autoencoder(Path("encoder.safetensors")).encoder.model_config.width == 32
