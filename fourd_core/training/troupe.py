"""The compact backbone's training set: characters, creatures and objects, filmed at random and encoded."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from fourd_core.backbones.compact import spans
from fourd_core.backbones.compact.condition import CROP_MARGIN, CROP_SIZE, observe
from fourd_core.features import load_dinov2
from fourd_core.formats.characters import list_characters
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.crop import crop_subject
from fourd_core.swit.backbone import Shape
from fourd_core.synthetic.creatures import creature
from fourd_core.synthetic.footage import Actor, Take, film_at_random
from fourd_core.training.batches import Batch, batched
from fourd_core.training.recipes import Recipe

CREATURES = ("person", "person", "person", "person", "horse", "horse", "dog", "dog", "parrot", "parrot", "alligator")
SHARES = {"characters": 0.66, "creatures": 0.27, "objects": 0.07}
FAVOURED = {"q_mannequin": 4.0, "m2m_bird": 2.5}
"""The only lifelike person and the only lifelike bird."""
SPREAD_DOUBT = 0.3
"""The lens is usually a guess, so the network is told the crop's field of view with this log-normal error."""


class Troupe:
    def __init__(self, data: Path, recipe: Recipe, device: torch.device, dtype: torch.dtype) -> None:
        self.data, self.recipe, self.device, self.dtype = data, recipe, device, dtype
        self._actor = lru_cache(None)(lambda path: Actor(read_character(path)))

    def _cast(self, rng: np.random.Generator) -> list[Actor]:
        entries = [entry for entry in list_characters(self.data) if entry.split == "train"]
        relatives = Counter(entry.group for entry in entries)
        odds = np.array([FAVOURED.get(entry.path.stem, 1) / relatives[entry.group] ** 0.35 for entry in entries])
        objects = sorted((self.data / "static").glob("*.glb"))
        made = lru_cache(None)(lambda slot: Actor(creature(CREATURES[slot], int(rng.integers(2**31)), cells=84)))
        cast = []
        for source in rng.choice(list(SHARES), self.recipe.clips * self.recipe.batches, p=list(SHARES.values())):
            if source == "creatures":
                cast.append(made(rng.integers(len(CREATURES))))
            elif source == "objects" and objects:
                cast.append(self._actor(objects[rng.integers(len(objects))]))
            else:
                cast.append(self._actor(entries[rng.choice(len(entries), p=odds / odds.sum())].path))
        return cast

    def shard(self, index: int) -> list[Batch]:
        length = self.recipe.frames
        rng = np.random.default_rng([length, index])
        crops, truths = [], []
        for actor in self._cast(rng):
            doubt = float(np.exp(rng.normal(0, SPREAD_DOUBT)))
            takes: list[Take] = []
            while not takes or any(take.mask.sum() < 50 for take in takes):  # A flat thing may be caught edge on.
                takes = list(film_at_random(actor, length, rng))
            for take in takes:
                crop = crop_subject(take.image, take.mask, take.camera, CROP_SIZE, CROP_MARGIN)
                crops.append(replace(crop, spread=crop.spread * doubt))
                truths.append(spans.encode(Shape(take.mesh.transformed(crop.turn.T), size=1.0), crop))
        conditions = observe(crops, load_dinov2(self.device, self.dtype))
        frames = [Batch(x.to(self.device)[c.places], c.places, c) for x, c in zip(truths, conditions, strict=True)]
        clips = [frames[start : start + length] for start in range(0, len(frames), length)]
        return [_shrunk(batch) for batch in batched(clips, self.recipe.clips)]


def _shrunk(batch: Batch) -> Batch:
    """Image features are nearly all of a shard's bytes, and eight bits are enough for them."""
    return replace(batch, condition=replace(batch.condition, features=batch.condition.features.to(torch.float8_e4m3fn)))
