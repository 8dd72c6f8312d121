import numpy as np
import pytest
import trimesh

from fourd_core.finetuning.examples import EXAMPLES
from fourd_core.finetuning.holdout import example_split, glb_split
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.synthetic.bodies.creatures import SPECIES
from tests.clips import walk


@pytest.mark.parametrize("species", EXAMPLES)
def test_no_example_is_validated_on_its_training_data_or_is_a_species_that_the_model_knows(species, tmp_path):
    split = example_split(species, tmp_path)
    assert [each.name == split.held_out.animation.name for each in split.train_data.animations] == [False]
    assert species not in SPECIES


def test_the_end_of_an_only_animation_is_held_out(tmp_path):
    write_flip_book(tmp_path / "walk.glb", walk().meshes, np.arange(8) / 15)
    split = glb_split(tmp_path / "walk.glb", tmp_path)
    assert np.all(split.held_out.times > split.train_data.share * split.held_out.animation.duration)


def test_a_still_subject_is_judged_as_it_turns_and_says_so(tmp_path):
    trimesh.creation.box().export(tmp_path / "box.glb")
    split = glb_split(tmp_path / "box.glb", tmp_path)
    assert "no animation" in split.summary
    assert not np.allclose(split.held_out[0].vertices, split.held_out[-1].vertices)
