"""The compact backbone's training set: shards of filmed, encoded frames, each made from its name alone.

Filming and DINOv2 cost about as much as two training steps on the same frames, so shards are kept on disk and
visited more than once. A missing one is made when it is first needed, or ahead of time with `--data-only`.
"""

import os
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fourd_core.backbones.compact import spans
from fourd_core.backbones.compact.condition import CROP_MARGIN, CROP_SIZE, Condition, observe
from fourd_core.features import load_dinov2
from fourd_core.formats.characters import list_characters
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.crop import crop_subject
from fourd_core.swit.backbone import Latents, Shape
from fourd_core.synthetic.creatures import creature
from fourd_core.synthetic.footage import Actor, Take, film_at_random

CREATURES = ("person", "person", "person", "person", "horse", "horse", "dog", "dog", "parrot", "parrot", "alligator")
SHARES = {"characters": 0.66, "creatures": 0.27, "objects": 0.07}
FAVOURED = {"q_mannequin": 4.0, "m2m_bird": 2.5}
"""The only lifelike person and the only lifelike bird."""
SPREAD_DOUBT = 0.3
"""The lens is usually a guess, so the network is told the crop's field of view with this log-normal error."""


@dataclass(frozen=True)
class Batch:
    latents: Latents
    condition: Condition


class Shards:
    def __init__(
        self, data: Path, folder: Path, clips: int, frames: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        """Each shard holds `clips` clips of `frames` frames."""
        self.data, self.folder, self.clips, self.frames = data, folder, clips, frames
        self.device, self.dtype = device, dtype
        self._actor = lru_cache(None)(lambda path: Actor(read_character(path)))
        self._loaded = lru_cache(1)(lambda index: load_file(self.ensure(index)))

    def ensure(self, index: int) -> Path:
        path = self.folder / f"{self.clips}x{self.frames}-{index:05d}.safetensors"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}.partial")
            save_file(self._make(index), partial)
            partial.replace(path)
        return path

    def batch(self, index: int, number: int, clips: int) -> Batch:
        """The `number`th batch of a shard. Clips are taken in order of token count, so little is padding."""
        shard = self._loaded(index)
        counts = shard["counts"].view(self.clips, self.frames)
        chosen = counts.amax(dim=1).argsort(stable=True)[number * clips : (number + 1) * clips]
        rows = (chosen[:, None] * self.frames + torch.arange(self.frames)).flatten().tolist()

        def padded(name: str, dtype: torch.dtype, fill: int = 0) -> Tensor:
            frames = shard[name].split(shard["counts"].tolist())
            stacked = pad_sequence([frames[row].to(dtype) for row in rows], batch_first=True, padding_value=fill)
            return stacked.unflatten(0, (len(chosen), self.frames)).to(self.device)

        spread = shard["spread"].view(self.clips, self.frames)[chosen].to(self.device)
        condition = Condition(
            padded("features", self.dtype), padded("pixels", self.dtype), padded("places", torch.long, -1), spread
        )
        return Batch(padded("latents", torch.float32), condition)

    def _cast(self, rng: np.random.Generator) -> list[Actor]:
        entries = [entry for entry in list_characters(self.data) if entry.split == "train"]
        relatives = Counter(entry.group for entry in entries)
        odds = np.array([FAVOURED.get(entry.path.stem, 1) / relatives[entry.group] ** 0.35 for entry in entries])
        objects = sorted((self.data / "static").glob("*.glb"))
        made = lru_cache(None)(lambda slot: Actor(creature(CREATURES[slot], int(rng.integers(2**31)), cells=84)))
        cast = []
        for source in rng.choice(list(SHARES), self.clips, p=list(SHARES.values())):
            if source == "creatures":
                cast.append(made(rng.integers(len(CREATURES))))
            elif source == "objects" and objects:
                cast.append(self._actor(objects[rng.integers(len(objects))]))
            else:
                cast.append(self._actor(entries[rng.choice(len(entries), p=odds / odds.sum())].path))
        return cast

    def _make(self, index: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self.frames, index])
        crops, truths = [], []
        for actor in self._cast(rng):
            doubt = float(np.exp(rng.normal(0, SPREAD_DOUBT)))
            takes: list[Take] = []
            while not takes or any(take.mask.sum() < 50 for take in takes):  # A flat thing may be caught edge on.
                takes = list(film_at_random(actor, self.frames, rng))
            for take in takes:
                crop = crop_subject(take.image, take.mask, take.camera, CROP_SIZE, CROP_MARGIN)
                crops.append(replace(crop, spread=crop.spread * doubt))
                truths.append(spans.encode(Shape(take.mesh.transformed(crop.turn.T), size=1.0), crop))
        conditions = observe(crops, load_dinov2(self.device, self.dtype))
        latents = [truth[c.places[0, 0].cpu()] for truth, c in zip(truths, conditions, strict=True)]
        return {
            "features": torch.cat([c.features[0, 0] for c in conditions]).to(torch.float8_e4m3fn),
            "pixels": torch.cat([c.pixels[0, 0] for c in conditions]),
            "places": torch.cat([c.places[0, 0] for c in conditions]).short(),
            "spread": torch.cat([c.spread[0] for c in conditions]),
            "latents": torch.cat(latents).half(),
            "counts": torch.tensor([len(frame) for frame in latents]),
        }
