import numpy as np
import pytest
from PIL import Image

from fourd_core.formats.images import read_mask

MASK = np.pad(np.ones((16, 24), bool), ((8, 24), (16, 24)))
ONES = MASK.astype(np.uint8)


def palette(indices, colors):
    image = Image.fromarray(indices)
    image.putpalette(colors)
    return image


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("bits.png", Image.fromarray(MASK)),
        ("ones.png", Image.fromarray(ONES)),
        ("bytes.png", Image.fromarray(ONES * 255)),
        ("deep.png", Image.fromarray(MASK.astype(np.uint16) * 65535)),
        ("lossy.jpg", Image.fromarray(ONES * 255)),
        ("labels.png", palette(ONES * 2, [0, 0, 0, 128, 0, 0, 0, 128, 0])),
        ("white first.png", palette(1 - ONES, [255, 255, 255, 0, 0, 0])),
        ("red.png", Image.fromarray(np.dstack([ONES * 128, ONES * 0, ONES * 0]))),
        ("cut out.png", Image.fromarray(np.dstack([ONES * 0] * 3 + [ONES * 255]))),
        ("opaque.png", Image.fromarray(ONES * 255).convert("RGBA")),
        ("double.png", Image.fromarray(ONES.repeat(2, 0).repeat(2, 1) * 255)),
    ],
)
def test_every_way_of_saving_a_mask_gives_the_same_mask(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name, 64, 48), MASK)


def test_a_black_mask_is_empty(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    assert not read_mask(tmp_path / "a.png", 8, 8).any()
