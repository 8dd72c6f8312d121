"""The subjects that the compact backbone is trained on, and their shares. Only the training split is opened."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.characters import (
    DataEntry,
    list_animals,
    list_characters,
    list_coats,
    list_motions,
    list_people,
    read_landmarks,
)
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.images import read_image
from fourd_core.formats.motion_library import read_motion_library
from fourd_core.skeleton.body_plans import GENERIC, HUMAN, QUADRUPED
from fourd_core.synthetic.bodies.characters import SourceCharacter, random_character_poses
from fourd_core.synthetic.bodies.creatures import creature, randomised_creature
from fourd_core.synthetic.bodies.labelled import LabelledMesh
from fourd_core.synthetic.bodies.people import Person, random_person_poses
from fourd_core.synthetic.bodies.pets import CATS, DOGS, random_pet, random_pet_poses
from fourd_core.synthetic.motion.library import LibrarySampler
from fourd_core.synthetic.motion.people import HumanMotionSampler
from fourd_core.synthetic.motion.sampling import weighted_choice
from fourd_core.synthetic.rendering.domain_randomisation import Randomisation

SHARES = {
    "people": 0.58, "animals": 0.15, "animated": 0.115, "static": 0.005, "pets": 0.08, "creatures": 0.03,
    "caricatures": 0.04,
}  # fmt: skip
"""Of the clips. The first four are folders of the data, and may be absent; the rest are procedural."""
CLOSE_UP_SHARE, CAT_SHARE = 0.22, 0.7
"""Of the people, and of the pets."""
CLIPS_PER_SUBJECT = {"pets": 5, "creatures": 8, "caricatures": 4}
"""Making a procedural subject costs more than rendering it."""
CREATURES = {"person": 0.2, "horse": 0.15, "dog": 0.2, "parrot": 0.25, "alligator": 0.08, "dinosaur": 0.12}
CARICATURES = {
    "person": 0.26,
    "horse": 0.08,
    "dog": 0.16,
    "parrot": 0.18,
    "alligator": 0.03,
    "dinosaur": 0.15,
    "fish": 0.14,
}
CELLS = 84
FAVOURED = {"m2m_bird": 2.5, "mastiff": 2.0, "wolfhound": 2.0, "wolf": 2.0}
"""Lifelike dogs and birds are few in the data and common in videos."""
PEOPLE = Randomisation(recolored=0.12, flat_shaded=0.0, side_view=0.08, front_view=0.04, elevation=5, rolled=0.16)
CLOSE_UPS = Randomisation(recolored=0.05, flat_shaded=0.0, side_view=0.05, front_view=0.55, elevation=0, close_up=True)
ANIMALS = Randomisation(recolored=0.4, flat_shaded=0.05, side_view=0.45, front_view=0.1)
PETS = Randomisation(recolored=0.25, flat_shaded=0.0, side_view=0.3, front_view=0.5, elevation=18, furry=0.85)

PLAN_OF_KIND = {
    **dict.fromkeys(("quadruped", "horse", "dog", "alligator"), QUADRUPED.name),
    **dict.fromkeys(("person", "q_mannequin", "q_chef_male", "q_viking_female", "q_cyber_character"), HUMAN.name),
    **dict.fromkeys(("bird", "fish", "other", "parrot", "dinosaur", "q_trex", "m2m_kaiju"), GENERIC),
}
"""By kind or by name. Other bipeds, such as monsters and robots, could be called either, and get no label."""


@dataclass(frozen=True)
class TrainingSubject:
    name: str
    poses: Callable[[np.ndarray, np.random.Generator], list[LabelledMesh]]
    """Takes the frames' times, and gives a new random clip at each call."""
    body_plan: str | None
    randomisation: Randomisation = Randomisation()


class SubjectSampler:
    def __init__(self, data: Path) -> None:
        self.data, self._landmarks = data, read_landmarks(data)
        self._entries = {"animated": list_characters(data)}
        for name, list_entries in (("people", list_people), ("animals", list_animals)):
            self._entries[name] = list_entries(data) if (data / name).is_dir() else []
        self._entries["static"] = [DataEntry(path, "train", "other") for path in sorted(data.glob("static/*.glb"))]
        self._entries = {name: _training(entries) for name, entries in self._entries.items()}
        self._load, self._load_person = cache(self._read), cache(lambda path: Person.of(read_character(path)))

    @property
    def files(self) -> list[Path]:
        return [entry.path for entries in self._entries.values() for entry in entries]

    def sample(self, count: int, rng: np.random.Generator) -> Iterator[TrainingSubject]:
        """One subject for each of `count` clips."""
        shares = np.array([share * (self._entries.get(source) != []) for source, share in SHARES.items()])
        for source, clips in zip(SHARES, rng.multinomial(count, shares / shares.sum()), strict=True):
            for clip in range(clips):
                if clip % CLIPS_PER_SUBJECT.get(source, 1) == 0:
                    subject = self._draw(source, rng)
                yield subject

    def _draw(self, source: str, rng: np.random.Generator) -> TrainingSubject:
        if source == "pets":
            pet = random_pet(CATS if rng.random() < CAT_SHARE else DOGS, rng, CELLS)
            return TrainingSubject("pet", partial(random_pet_poses, pet), QUADRUPED.name, PETS)
        if entries := self._entries.get(source):
            relatives = Counter(entry.group for entry in entries)
            weights = [FAVOURED.get(entry.path.stem, 1) / relatives[entry.group] ** 0.35 for entry in entries]
            entry = weighted_choice(entries, weights, rng)
            return (
                self._person(entry, rng.random() < CLOSE_UP_SHARE) if source == "people" else self._load(source, entry)
            )
        shares = CREATURES if source == "creatures" else CARICATURES
        species = str(rng.choice(list(shares), p=list(shares.values())))
        if source == "creatures":
            character = creature(species, int(rng.integers(2**31)), CELLS)
        else:
            character = randomised_creature(species, rng, CELLS)
        plan = None if (source, species) == ("caricatures", "person") else PLAN_OF_KIND[species]
        return TrainingSubject(species, partial(random_character_poses, SourceCharacter(character)), plan)

    def _person(self, entry: DataEntry, close_up: bool) -> TrainingSubject:
        motion, randomisation = (self._motions.close, CLOSE_UPS) if close_up else (self._motions.whole, PEOPLE)
        poses = partial(random_person_poses, self._load_person(entry.path), motion)
        return TrainingSubject(entry.path.stem, poses, HUMAN.name, randomisation)

    def _read(self, source: str, entry: DataEntry) -> TrainingSubject:
        name, character = entry.path.stem, read_character(entry.path)
        coats = tuple(np.asarray(read_image(path).convert("RGB")) for path in list_coats(entry.path))
        lifelike = source == "animals"
        poses = partial(
            random_character_poses, SourceCharacter(character, self._landmarks.get(entry.path), coats, not lifelike)
        )
        return TrainingSubject(
            name, poses, PLAN_OF_KIND.get(name, PLAN_OF_KIND.get(entry.kind)), ANIMALS if lifelike else Randomisation()
        )

    @cached_property
    def _motions(self) -> HumanMotionSampler:
        captures = [read_bvh(entry.path) for entry in _training(list_motions(self.data))]
        if not (self.data / "mocap_library").is_dir():
            return HumanMotionSampler(captures)
        return HumanMotionSampler(captures, LibrarySampler(read_motion_library(self.data, "train")))


def _training(entries: Sequence[DataEntry]) -> list[DataEntry]:
    return [entry for entry in entries if entry.split == "train"]
