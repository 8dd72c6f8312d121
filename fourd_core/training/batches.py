"""Training batches, and the shards on disk that cache them.

Rendering a frame and encoding it costs as much as a few training steps on it, so batches are kept and visited again.
Each shard is seeded by its index, and is made when it is first needed.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from jaxtyping import Float, Int
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fourd_core.formats.atomic import atomic_write
from fourd_core.swit.backbone import Latents
from fourd_core.training.recipes import Recipe

SHARD_VERSION = 2
"""In a shard's name. Raise it when what a shard holds changes, and they are made again."""


@dataclass(frozen=True)
class LatentBatch:
    """Clips with their clean latents. A single frame is a batch too."""

    latents: Latents
    token_positions: Int[Tensor, "clip frame token"]
    condition: Any
    joints: Float[Tensor, "clip frame joint 3"] | None = None
    """In crop coordinates; NaN where unknown."""
    body_plan: Int[Tensor, "clip frame"] | None = None
    """An index into `PLAN_NAMES`; -1 where unknown."""
    landmarks: Float[Tensor, "clip frame landmark 3"] | None = None
    facings: Float[Tensor, "clip frame facing 3"] | None = None
    contacts: Float[Tensor, "clip frame joint"] | None = None
    in_view: Float[Tensor, "clip frame joint"] | None = None
    """These four are as in `RenderedFrame`, with the landmarks in crop coordinates and the facings in its axes."""

    def tensors(self) -> dict[str, Tensor]:
        own = {name: x for name, x in vars(self).items() if isinstance(x, Tensor)}
        return own | {f"condition/{name}": x for name, x in vars(self.condition).items()}

    @classmethod
    def of(cls, tensors: dict[str, Tensor], condition_type: type) -> "LatentBatch":
        own: dict[str, Any] = {name: x for name, x in tensors.items() if "/" not in name}
        condition = {name.removeprefix("condition/"): x for name, x in tensors.items() if name not in own}
        return cls(**own | {"latents": own["latents"].float(), "condition": condition_type(**condition)})


LatentClip = Sequence[LatentBatch]
"""Its frames."""


def collate(clips: Sequence[LatentClip], size: int) -> list[LatentBatch]:
    """Clips are taken in order of token count, so that little is padding. That is 0, or -1 for whole numbers."""

    def stacked(tensors: list[Tensor]) -> Tensor:
        frames, fill = [x[0, 0] for x in tensors], 0 if tensors[0].is_floating_point() else -1
        joined = pad_sequence(frames, True, fill) if frames[0].ndim else torch.stack(frames)
        return joined.unflatten(0, (size, -1))

    def batch(some: Sequence[LatentClip]) -> LatentBatch:
        frames = [frame.tensors() for clip in some for frame in clip]
        tensors = {
            name: stacked([frame[name] for frame in frames]) for name in frames[0] if all(name in f for f in frames)
        }
        return LatentBatch.of(tensors, type(some[0][0].condition))

    ordered = sorted(clips, key=lambda clip: max(frame.token_positions.numel() for frame in clip))
    return [batch(ordered[start : start + size]) for start in range(0, len(ordered), size)]


class ShardCache:
    def __init__(
        self, folder: Path, make: Callable[[int], list[LatentBatch]], recipe: Recipe, condition_type: type
    ) -> None:
        """`make` gives a shard's `recipe.batches` batches."""
        self.folder, self.make, self.recipe, self.condition_type = folder, make, recipe, condition_type
        self._plan = _shard_schedule(recipe)
        self._visited: list[int] = []

    def ensure(self, shard: int, wait: bool = True) -> Path:
        """The file of the recipe's `shard`th shard, which is made if it is missing.

        Without `wait`, one that another process is making is left to it.
        """
        recipe, index = self.recipe, self.recipe.first_shard + shard
        path = self.folder / f"{recipe.batches}x{recipe.clips}x{recipe.frames}-{index:05d}-v{SHARD_VERSION}.safetensors"
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=wait):
            if not path.exists():
                tensors: dict[str, Tensor] = {}
                for number, batch in enumerate(self.make(index)):
                    small = batch.tensors() | {"latents": batch.latents.half()}
                    tensors |= {f"{number}/{name}": tensor.clone() for name, tensor in small.items()}
                with atomic_write(path) as partial:
                    save_file(tensors, partial)
        return path

    def batch(self, number: int, device: torch.device) -> LatentBatch:
        """The batch that training sees `number`th."""
        visit, position = divmod(number, self.recipe.batches)
        while len(self._visited) <= visit:
            self._visited.append(next(self._plan))
        prefix = f"{np.random.default_rng([self.recipe.seed, visit]).permutation(self.recipe.batches)[position]}/"
        with safe_open(self.ensure(self._visited[visit]), "pt") as file:
            names = [name for name in list(file.keys()) if name.startswith(prefix)]
            tensors = {name.removeprefix(prefix): file.get_tensor(name).to(device) for name in names}
        return LatentBatch.of(tensors, self.condition_type)


def _shard_schedule(recipe: Recipe) -> Iterator[int]:
    """A new shard at a steady pace while there are any; between them, the one seen least, and then longest ago."""
    counts, last, known, now = np.zeros(recipe.shards), np.zeros(recipe.shards), 0, 0
    while True:
        if known < recipe.shards and known * recipe.visits_per_shard <= now:
            index, known = known, known + 1
        else:
            index = int((last + 6 * counts)[:known].argmin())
        counts[index], last[index], now = counts[index] + 1, now, now + 1
        yield index
