"""The recipes for the compact backbone: the network with its joint head, and then the temporal adapter for both."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer

from fourd_core.backbones.compact.condition import GRID, CompactCondition
from fourd_core.backbones.compact.network import CompactConfig, CompactNetwork, make_amodal
from fourd_core.backbones.compact.storage import BASE_FILE, TEMPORAL_FILE, read_network, write_network
from fourd_core.joints.head import JointHead
from fourd_core.joints.storage import JOINTS_FILE, read_joint_head, write_joint_head
from fourd_core.progress import Progress, with_progress
from fourd_core.runtime.devices import choose_device
from fourd_core.swit.adapter import Adapter, apply_adapters, init_lora, write_adapter
from fourd_core.swit.window import AttentionWindow
from fourd_core.training.accelerator import make_accelerator
from fourd_core.training.batches import ShardCache
from fourd_core.training.checkpoint import data_digest, saved_parameter_names
from fourd_core.training.dataset import SyntheticDataset
from fourd_core.training.flow import FlowMatchingLoss, NoiseConfig, generator_for
from fourd_core.training.loop import TrainingSchedule, train
from fourd_core.training.multitask import MultiTaskNetwork, multitask_loss
from fourd_core.training.recipes import BaseRecipe, Recipe, RunConfig, TemporalRecipe
from fourd_core.training.subjects import SubjectSampler

ALL_TOKENS_SHARE = 0.15
"""Of the steps, at the end, that train on all of a frame's tokens, as sampling will see them."""
MIN_SIGMA = 0.2


@dataclass(frozen=True)
class _Job:
    name: str
    network: CompactNetwork
    joint_head: JointHead | None
    optimisers: list[Optimizer]
    start: str | None
    """The digest of the weights that it starts from."""


def train_base(recipe: BaseRecipe, run: RunConfig, progress: Progress) -> Path:
    """A checkpoint with no joint head resumes as it began: on single frames, with no head and no amodal plane."""
    torch.manual_seed(recipe.seed)
    network, start = (
        read_network(recipe.start)
        if recipe.start
        else (CompactNetwork(CompactConfig(recipe.width, recipe.blocks)), None)
    )
    head = None
    if "features_in.weight" in saved_parameter_names(run.folder / "base"):
        recipe = replace(recipe, windowed_every=0)
    else:
        network = make_amodal(network)
        head = (recipe.start and _joint_head_in(recipe.start.parent, str(start))) or JointHead(network.config.width)
    parameters = list(nn.ModuleList([network, head or nn.Identity()]).requires_grad_().train().parameters())
    matrices = [p for p in network.layers.parameters() if p.ndim == 2] + [network.features_in.weight]
    others = [p for p in parameters if all(p is not matrix for matrix in matrices)]
    optimisers = [
        Muon(matrices, recipe.learning_rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        AdamW(others, recipe.learning_rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]
    if _fit(_Job("base", network, head, optimisers, start), recipe, run, progress):
        digest = write_network(run.folder / BASE_FILE, network, asdict(recipe) | {"start": start})
        if head:
            write_joint_head(run.folder / JOINTS_FILE, head, digest)
    return run.folder / BASE_FILE


def train_temporal(recipe: TemporalRecipe, run: RunConfig, progress: Progress) -> Path:
    base, digest = read_network(run.folder / BASE_FILE)
    lora = init_lora(base, "layers.", recipe.rank, recipe.seed)
    adapter = Adapter(lora, "compact", digest, _window(recipe), asdict(recipe))
    optimiser = Muon(adapter.parameters(), recipe.learning_rate, weight_decay=0.0, adjust_lr_fn="match_rms_adamw")
    job = _Job("temporal", apply_adapters(base, [adapter]), _joint_head_in(run.folder, digest), [optimiser], digest)
    if _fit(job, recipe, run, progress):
        write_adapter(run.folder / TEMPORAL_FILE, adapter)
    return run.folder / TEMPORAL_FILE


def prerender_shards(recipe: BaseRecipe | TemporalRecipe, run: RunConfig, progress: Progress) -> Path:
    """Make the shards that `recipe` will ask for, in that order. It can run beside the training."""
    subjects, device = SubjectSampler(run.data), choose_device("auto")
    caches = [_shard_cache(part, subjects, run, True, device) for part in dict.fromkeys(recipe.batch_cycle())]
    shards = [(cache, index) for cache in caches for index in range(cache.recipe.shards)]
    shards.sort(key=lambda shard: shard[1] / shard[0].recipe.shards)
    for cache, index in with_progress(shards, "Rendering", len(shards), progress):
        cache.ensure(index)
    return caches[0].folder


def _joint_head_in(folder: Path, base: str) -> JointHead | None:
    return read_joint_head(folder / JOINTS_FILE, base) if (folder / JOINTS_FILE).exists() else None


def _window(recipe: Recipe) -> AttentionWindow:
    if isinstance(recipe, TemporalRecipe):
        return AttentionWindow(recipe.window, self_blocks=recipe.self_blocks)
    return AttentionWindow(1)


def _shard_cache(
    recipe: Recipe, subjects: SubjectSampler, run: RunConfig, amodal: bool, device: torch.device
) -> ShardCache:
    dataset = SyntheticDataset(subjects, recipe, amodal, device, torch.bfloat16 if run.bfloat16 else torch.float32)
    folder = run.folder / "shards" / (data_digest(subjects.files) if amodal else "")
    return ShardCache(folder, dataset.shard, recipe, CompactCondition)


def _fit(job: _Job, recipe: BaseRecipe | TemporalRecipe, run: RunConfig, progress: Progress) -> bool:
    """Train, and say whether this process is the one to write the result."""
    accelerator, network, subjects = make_accelerator(), job.network, SubjectSampler(run.data)
    if not network.config.amodal:  # The first release's checkpoints go on with the shards that they began with.
        recipe = replace(recipe, first_shard=0)
    if run.compile:
        network.run_layer = torch.compile(network.run_layer, dynamic=True)  # type: ignore[method-assign]
    cycle = recipe.batch_cycle()
    caches = {part: _shard_cache(part, subjects, run, network.config.amodal, accelerator.device) for part in cycle}
    schedule = TrainingSchedule(recipe.steps, falling_share=0.6, batches=recipe.step_batches)
    all_tokens_from = (1 - ALL_TOKENS_SHARE) * recipe.steps * schedule.batches_among(accelerator.num_processes)

    def loss(model: nn.Module, number: int) -> Float[Tensor, ""]:
        cycles, position = divmod(number, len(cycle))
        part, generator = cycle[position], generator_for(recipe.seed, number)
        batch = caches[part].batch(cycles * cycle.count(part) + cycle[:position].count(part), accelerator.device)
        noise = NoiseConfig(GRID**2, part.shared_noise, part.pure_noise, MIN_SIGMA)
        flow = FlowMatchingLoss(network, _window(part), noise, run.bfloat16)
        if number < all_tokens_from:
            batch = flow.drop_tokens(batch, part.token_share, generator)
        return multitask_loss(flow, model, batch, generator) if job.joint_head else flow(model, batch, generator)

    model = MultiTaskNetwork(network, job.joint_head) if job.joint_head else network
    identity = asdict(recipe) | {"start": job.start, "data": data_digest(subjects.files)}
    train(model, job.optimisers, loss, schedule, run.folder / job.name, accelerator, progress, identity)
    return accelerator.is_main_process
