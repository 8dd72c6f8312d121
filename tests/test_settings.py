from pathlib import Path

import numpy as np
import pytest

from fourd_core import FinetuneSettings, GenerateSettings, InputError, RigSettings


def test_values_as_a_browser_or_numpy_gives_them_take_the_declared_types():
    given = GenerateSettings(window=3.0, seed=np.int64(2), point=np.float32([1, 2]), masks="a", baseline=1)
    assert repr(given) == repr(GenerateSettings(window=3, seed=2, point=(1.0, 2.0), masks=Path("a"), baseline=True))
    several = FinetuneSettings(animation="walk", meshes=["a"], masks=None)
    assert (several.animation, several.meshes, several.masks) == (("walk",), (Path("a"),), ())


@pytest.mark.parametrize(
    "given",
    [{"steps": 1.5}, {"seed": np.nan}, {"start": None}, {"fps": "x"}, {"point": (1,)}, {"dtype": "x"}, {"faces": 1}],
)
def test_a_value_that_cannot_be_used_is_named(given):
    with pytest.raises(InputError, match=f"^--{next(iter(given))} must be"):
        GenerateSettings(**given)


def test_giving_any_number_of_bones_chooses_the_generic_rig():
    assert (RigSettings().generic, RigSettings(bones=28).generic) == (False, True)
    with pytest.raises(InputError, match="--bones is for a generic rig"):
        GenerateSettings(bones=12, skeleton="human")
