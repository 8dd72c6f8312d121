"""Our own rigged, animated creatures, by name."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fourd_core.skeleton.character import Character
from fourd_core.synthetic.bodies.alligator import alligator
from fourd_core.synthetic.bodies.dinosaur import dinosaur
from fourd_core.synthetic.bodies.fish import fish
from fourd_core.synthetic.bodies.parrot import parrot
from fourd_core.synthetic.bodies.person import person
from fourd_core.synthetic.bodies.quadrupeds import DOG, HORSE, quadruped
from fourd_core.synthetic.bodies.rigid_parts import rigid_character
from fourd_core.synthetic.bodies.shape_augmentation import randomise_shape
from fourd_core.synthetic.motion.gait import CreatureSpec, Variation

SPECIES: dict[str, Callable[[Variation], CreatureSpec]] = {
    "horse": partial(quadruped, HORSE),
    "dog": partial(quadruped, DOG),
    "alligator": alligator,
    "parrot": parrot,
    "person": person,
    "fish": fish,
    "dinosaur": dinosaur,
}
RIGID_SHARE = 0.7
EXAGGERATED = {"person": 1.5}
"""Mascots and robots stray further from a person than cartoon animals do from theirs."""


def creature(species: str, seed: int | None = None, cells: int = 110) -> Character:
    """The species' typical member, or with a `seed` one with its own proportions, colours and stride."""
    variation = Variation(np.random.default_rng(seed or 0), variety=0.0 if seed is None else 1.0)
    return SPECIES[species](variation).build(cells)


def randomised_creature(species: str, rng: np.random.Generator, cells: int) -> Character:
    """A caricature of the species, most often made of rigid pieces, with one of its gaits."""
    base = SPECIES[species](Variation(rng, variety=1.0))
    body = randomise_shape(base.body, EXAGGERATED.get(species, 0.9), rng)
    spec = CreatureSpec(body, (base.gaits[rng.integers(len(base.gaits))],))
    return spec.animated(rigid_character(body, rng)) if rng.random() < RIGID_SHARE else spec.build(cells)
