"""The recipes for the compact backbone: the network with its joint head, and then the temporal adapter for both."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from fourd_core.backbones.compact.condition import GRID, CompactCondition
from fourd_core.backbones.compact.network import CompactConfig, CompactNetwork
from fourd_core.backbones.compact.storage import BASE_FILE, TEMPORAL_FILE, read_network, write_network
from fourd_core.formats.migrations import released_network
from fourd_core.joints.head import JointHead
from fourd_core.joints.storage import JOINTS_FILE, read_joint_head, write_joint_head
from fourd_core.progress import Progress, with_progress
from fourd_core.runtime.devices import choose_device, choose_dtype
from fourd_core.runtime.hub import shipped
from fourd_core.swit.adapter import Adapter, apply_adapters, init_lora, write_adapter
from fourd_core.swit.window import AttentionWindow
from fourd_core.training.accelerator import make_accelerator
from fourd_core.training.batches import ShardCache
from fourd_core.training.checkpoint import data_digest, recorded_recipe, resumed_recipe
from fourd_core.training.dataset import SyntheticDataset
from fourd_core.training.flow import FlowMatchingLoss, NoiseConfig, generator_for
from fourd_core.training.loop import TrainingSchedule, train
from fourd_core.training.multitask import MultiTaskNetwork, multitask_loss
from fourd_core.training.muon import Muon
from fourd_core.training.recipes import BaseRecipe, Recipe, RunConfig, TemporalRecipe
from fourd_core.training.subjects import SubjectSampler

ALL_TOKENS_SHARE = 0.15
"""Of the steps, at the end, that train on all of a frame's tokens, as sampling will see them."""
MIN_SIGMA = 0.2
FLICKER_WEIGHT = 2.0
"""For the temporal adapter. The flow loss alone does not mind an error that differs in every frame."""


@dataclass(frozen=True)
class _Job:
    name: str
    network: CompactNetwork
    joint_head: JointHead | None
    optimisers: list[Optimizer]
    start: str | None
    """The digest of the weights that it starts from."""


def train_base(recipe: BaseRecipe, run: RunConfig, progress: Progress) -> Path:
    recipe = resumed_recipe(recipe, run.folder / "base")
    torch.manual_seed(recipe.seed)
    network, head, start = _starting_point(recipe, run.folder / "base")
    parameters = list(nn.ModuleList([network, head or nn.Identity()]).requires_grad_().train().parameters())
    matrices = [p for p in network.layers.parameters() if p.ndim == 2] + [network.features_in.weight]
    others = [p for p in parameters if all(p is not matrix for matrix in matrices)]
    optimisers = [
        Muon(matrices, recipe.learning_rate, weight_decay=0.05),
        AdamW(others, recipe.learning_rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]
    if _fit(_Job("base", network, head, optimisers, start), recipe, run, progress):
        digest = write_network(run.folder / BASE_FILE, network, asdict(recipe) | {"start": start})
        if head:
            write_joint_head(run.folder / JOINTS_FILE, head, digest)
    return run.folder / BASE_FILE


def train_temporal(recipe: TemporalRecipe, run: RunConfig, progress: Progress) -> Path:
    recipe = resumed_recipe(recipe, run.folder / "temporal")
    base, digest = read_network(run.folder / BASE_FILE)
    lora = init_lora(base, "layers.", recipe.rank, recipe.seed)
    adapter = Adapter(lora, "compact", digest, _window(recipe), asdict(recipe))
    optimiser = Muon(adapter.parameters(), recipe.learning_rate, weight_decay=0.0)
    job = _Job("temporal", apply_adapters(base, [adapter]), _joint_head_in(run.folder, digest), [optimiser], digest)
    if _fit(job, recipe, run, progress):
        write_adapter(run.folder / TEMPORAL_FILE, adapter)
    return run.folder / TEMPORAL_FILE


def prerender_shards(recipe: BaseRecipe | TemporalRecipe, run: RunConfig, progress: Progress) -> Path:
    """Make the shards that `recipe` will ask for, in that order. Any number can run beside the training."""
    subjects, device = SubjectSampler(run.data), choose_device("auto")
    caches = [_shard_cache(part, subjects, run, True, device) for part in dict.fromkeys(recipe.batch_cycle())]
    shards = [(cache, index) for cache in caches for index in range(cache.recipe.shards)]
    shards.sort(key=lambda shard: shard[1] / shard[0].recipe.shards)
    for cache, index in with_progress(shards, "Rendering", len(shards), progress):
        cache.ensure(index, wait=False)
    return caches[0].folder


def _starting_point(recipe: BaseRecipe, folder: Path) -> tuple[CompactNetwork, JointHead | None, str | None]:
    """The network, its joint head, and the digest of any weights that they start from."""
    network, head, digest = CompactNetwork(CompactConfig(recipe.width, recipe.blocks)), None, None
    if path := recipe.start:
        began_on = released_network(recorded_recipe(folder).get("start"))
        path = began_on / BASE_FILE if began_on and path.resolve() == shipped("weights") / BASE_FILE else path
        network, digest = read_network(path)
        head = _joint_head_in(path.parent, digest)
    network.config = replace(network.config, hidden_parts=recipe.hidden_parts)
    return network, (head or JointHead(network.config.width)) if recipe.joint_head else None, digest


def _joint_head_in(folder: Path, base: str) -> JointHead | None:
    return read_joint_head(folder / JOINTS_FILE, base) if (folder / JOINTS_FILE).exists() else None


def _window(recipe: Recipe) -> AttentionWindow:
    if isinstance(recipe, TemporalRecipe):
        return AttentionWindow(recipe.window, self_blocks=recipe.self_blocks)
    return AttentionWindow(1)


def _dtype(run: RunConfig, device: torch.device) -> torch.dtype:
    return choose_dtype("auto" if run.bfloat16 else "float32", device)


def _shard_cache(
    recipe: Recipe, subjects: SubjectSampler, run: RunConfig, gap_tokens: bool, device: torch.device
) -> ShardCache:
    dataset = SyntheticDataset(subjects, recipe, gap_tokens, device, _dtype(run, device))
    folder = run.folder / "shards" / f"{data_digest(subjects.files)}{'' if gap_tokens else '-no-gaps'}"
    return ShardCache(folder, dataset.shard, recipe, CompactCondition)


def _fit(job: _Job, recipe: BaseRecipe | TemporalRecipe, run: RunConfig, progress: Progress) -> bool:
    """Train, and say whether this process is the one to write the result."""
    accelerator, network, subjects = make_accelerator(), job.network, SubjectSampler(run.data)
    if run.compile:
        network.run_layer = torch.compile(network.run_layer, dynamic=True)  # type: ignore[method-assign]
    cycle = recipe.batch_cycle()
    caches = {
        part: _shard_cache(part, subjects, run, network.config.hidden_parts, accelerator.device) for part in cycle
    }
    schedule = TrainingSchedule(recipe.steps, falling_share=0.6, batches=recipe.step_batches)
    all_tokens_from = (1 - ALL_TOKENS_SHARE) * recipe.steps * schedule.batches_among(accelerator.num_processes)
    bfloat16 = _dtype(run, accelerator.device) == torch.bfloat16
    flicker_weight = FLICKER_WEIGHT if _window(recipe).frames > 1 else 0.0

    def loss(model: nn.Module, number: int) -> Float[Tensor, ""]:
        cycles, position = divmod(number, len(cycle))
        part, generator = cycle[position], generator_for(recipe.seed, number)
        batch = caches[part].batch(cycles * cycle.count(part) + cycle[:position].count(part), accelerator.device)
        noise = NoiseConfig(GRID**2, part.shared_noise, part.pure_noise, MIN_SIGMA)
        flow = FlowMatchingLoss(network, _window(part), noise, bfloat16, flicker_weight)
        if number < all_tokens_from:
            batch = flow.drop_tokens(batch, part.token_share, generator)
        return multitask_loss(flow, model, batch, generator) if job.joint_head else flow(model, batch, generator)

    model = MultiTaskNetwork(network, job.joint_head) if job.joint_head else network
    identity = asdict(recipe) | {"start": job.start, "data": data_digest(subjects.files)}
    train(model, job.optimisers, loss, schedule, run.folder / job.name, accelerator, progress, identity)
    return accelerator.is_main_process
