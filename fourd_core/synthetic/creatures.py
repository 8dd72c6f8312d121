"""Our own rigged, animated creatures, by name."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fourd_core.geometry.animation import Character
from fourd_core.synthetic.alligator import alligator
from fourd_core.synthetic.gait import Design, Genes
from fourd_core.synthetic.parrot import parrot
from fourd_core.synthetic.person import person
from fourd_core.synthetic.quadrupeds import DOG, HORSE, quadruped

SPECIES: dict[str, Callable[[Genes], Design]] = {
    "horse": partial(quadruped, HORSE),
    "dog": partial(quadruped, DOG),
    "alligator": alligator,
    "parrot": parrot,
    "person": person,
}


def creature(species: str, seed: int | None = None, cells: int = 110) -> Character:
    """The species' typical member, or with a `seed` one with its own proportions, colours and stride."""
    genes = Genes(np.random.default_rng(seed or 0), variety=0.0 if seed is None else 1.0)
    return SPECIES[species](genes).build(cells)
