"""The recipes for the compact backbone: single frames first, then a temporal adapter through the window."""

from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from jaxtyping import Float
from torch import Tensor, nn
from torch.optim import AdamW, Muon

from fourd_core.backbones.compact.condition import GRID
from fourd_core.backbones.compact.network import CompactNetwork, Size
from fourd_core.backbones.compact.storage import BASE_FILE, TEMPORAL_FILE, read_network, write_network
from fourd_core.progress import Progress, tracked
from fourd_core.swit.adapter import Adapter, adapted, new_factors, write_adapter
from fourd_core.swit.window import Window
from fourd_core.training.loop import Schedule, train
from fourd_core.training.recipes import BaseRecipe, Recipe, Run, TemporalRecipe
from fourd_core.training.shards import Shards

PURE_NOISE_SHARE = 0.55
"""Any trace of a few thousand clean pixels gives the overall shape away, so only pure noise teaches it."""
LOWEST_SIGMA = 0.2


def train_base(recipe: BaseRecipe, run: Run, progress: Progress) -> Path:
    torch.manual_seed(recipe.seed)
    network = CompactNetwork(Size(recipe.width, recipe.blocks))
    matrices = [p for p in network.layers.parameters() if p.ndim == 2] + [network.features_in.weight]
    others = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
    optimisers = [
        Muon(matrices, recipe.learning_rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        AdamW(others, recipe.learning_rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]
    if _fit(network, optimisers, Window(1), recipe, run, "base", progress):
        write_network(run.folder / BASE_FILE, network, asdict(recipe))
    return run.folder / BASE_FILE


def train_temporal(recipe: TemporalRecipe, run: Run, progress: Progress) -> Path:
    base, digest = read_network(run.folder / BASE_FILE)
    window = Window(recipe.window, self_blocks=recipe.self_blocks)
    adapter = Adapter(new_factors(base, "layers.", recipe.rank, recipe.seed), "compact", digest, window, asdict(recipe))
    optimiser = Muon(adapter.parameters(), recipe.learning_rate, weight_decay=0.0, adjust_lr_fn="match_rms_adamw")
    if _fit(adapted(base, [adapter]), [optimiser], window, recipe, run, "temporal", progress):
        write_adapter(run.folder / TEMPORAL_FILE, adapter)
    return run.folder / TEMPORAL_FILE


def film_ahead(recipe: Recipe, run: Run, progress: Progress) -> Path:
    """Make the shards that `recipe` will ask for. Run beside the training, it keeps that from waiting."""
    shards = _shards(recipe, run, torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    for index in tracked(range(recipe.shards), "Filming", recipe.shards, progress):
        shards.ensure(index)
    return shards.folder


def _shards(recipe: Recipe, run: Run, device: torch.device) -> Shards:
    dtype = torch.bfloat16 if run.bfloat16 else torch.float32
    return Shards(run.data, run.folder / "shards", recipe.clips * recipe.batches, recipe.frames, device, dtype)


def _fit(
    network: CompactNetwork,
    optimisers: list[torch.optim.Optimizer],
    window: Window,
    recipe: Recipe,
    run: Run,
    name: str,
    progress: Progress,
) -> bool:
    """Train, and say whether this process is the one to write the result."""
    accelerator = Accelerator()
    if run.compile:
        network.advance = torch.compile(network.advance, dynamic=True)  # type: ignore[method-assign]
    loss = partial(_flow_loss, network, _shards(recipe, run, accelerator.device), window, recipe)
    train(network, optimisers, loss, Schedule(recipe.steps), run.folder / name, accelerator, progress)
    return accelerator.is_main_process


@lru_cache(1)
def _shard_for(visit: int, recipe: Recipe) -> int:
    """A new shard at a steady pace while there are any; between them, the one seen least, and then longest ago."""
    seen: list[tuple[int, int]] = []
    for now in range(visit + 1):
        if len(seen) < recipe.shards and len(seen) * recipe.visits_per_shard <= now:
            seen.append((0, now))
        index = min(range(len(seen)), key=lambda i: (seen[i][0] > 0, seen[i][1] + 6 * seen[i][0]))
        seen[index] = (seen[index][0] + 1, now)
    return index


def _flow_loss(
    network: CompactNetwork, shards: Shards, window: Window, recipe: Recipe, model: nn.Module, number: int
) -> Float[Tensor, ""]:
    visit, turn = divmod(number, recipe.batches)
    order = np.random.default_rng([recipe.seed, visit]).permutation(recipe.batches)
    batch = shards.batch(_shard_for(visit, recipe), int(order[turn]), recipe.clips)
    clean, condition = batch.latents, batch.condition

    generator = torch.Generator().manual_seed(recipe.seed << 32 | number)
    strata = (torch.randperm(len(clean), generator=generator) + torch.rand(len(clean), generator=generator)) / len(
        clean
    )
    sigmas = (LOWEST_SIGMA + (1 - LOWEST_SIGMA) * strata / (1 - PURE_NOISE_SHARE)).clamp(max=1).to(clean.device)
    noise = torch.randn(clean.shape, generator=generator).to(clean.device)
    if recipe.shared_noise:
        by_place = torch.randn(len(clean), GRID**2, clean.shape[-1], generator=generator).to(clean.device)
        shared = by_place[torch.arange(len(clean))[:, None, None], condition.places]
        noise = recipe.shared_noise**0.5 * shared + (1 - recipe.shared_noise) ** 0.5 * noise

    with torch.autocast(clean.device.type, torch.bfloat16, enabled=shards.dtype == torch.bfloat16):
        velocity = model(torch.lerp(clean, noise, sigmas[:, None, None, None]), sigmas, condition, window)
    return network.flow_loss(velocity - (clean - noise), sigmas, condition)
