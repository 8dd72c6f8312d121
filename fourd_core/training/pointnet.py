"""The recipe for the feature metrics' encoder.

It learns to predict, from its features alone, the shape's truncated distance field on a grid. A classifier of shapes
would learn to ignore pose and rotation, which the metrics have to see.
"""

from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from fourd_core.formats.characters import list_characters
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.camera import orbit_rotation
from fourd_core.metrics.pointnet import (
    BATCH,
    CANDIDATES,
    FEATURES,
    POINTNET_FILE,
    PointClouds,
    PointNet,
    farthest_point_sample,
    write_pointnet,
)
from fourd_core.progress import Progress
from fourd_core.skeleton.character import REST
from fourd_core.training.accelerator import make_accelerator
from fourd_core.training.checkpoint import data_digest
from fourd_core.training.loop import TrainingSchedule, train
from fourd_core.training.recipes import PointNetRecipe, RunConfig

CELLS = 10
"""Along each side of the grid."""
TRUNCATION = 0.4
"""Distances are clamped to this."""
OBJECT_SHARE = 0.2
MEAN_BATCHES = 16


def train_pointnet(recipe: PointNetRecipe, run: RunConfig, progress: Progress) -> Path:
    torch.manual_seed(recipe.seed)
    accelerator, encoder, shapes = make_accelerator(), PointNet(), _ShapeDataset(run.data, recipe)
    model = nn.Sequential(encoder, nn.LayerNorm(FEATURES), nn.Linear(FEATURES, CELLS**3))
    grid = torch.cartesian_prod(*[torch.linspace(-0.9, 0.9, CELLS, device=accelerator.device)] * 3)

    def loss(prepared: nn.Module, number: int) -> Float[Tensor, ""]:
        clouds = shapes.batch(number).to(accelerator.device)
        distances = torch.cdist(grid.expand(len(clouds), -1, -1), clouds).amin(dim=-1)
        return (prepared(clouds) - (1 - distances / TRUNCATION).clamp(min=0)).square().mean()

    optimiser = torch.optim.AdamW(model.parameters(), recipe.learning_rate, weight_decay=0.01, fused=True)
    schedule, data = TrainingSchedule(recipe.steps), data_digest([*shapes.characters, *shapes.objects])
    folder = run.folder / "pointnet"
    train(model, [optimiser], loss, schedule, folder, accelerator, progress, asdict(recipe) | {"data": data})
    if accelerator.is_main_process:
        encoder.cpu().requires_grad_(False)
        encoder.mean = torch.cat([encoder(shapes.batch(number)) for number in range(MEAN_BATCHES)]).mean(dim=0)
        write_pointnet(run.folder / POINTNET_FILE, encoder, asdict(recipe))
    return run.folder / POINTNET_FILE


class _ShapeDataset:
    """Poses of the training characters, and static objects, each rotated and stretched at random."""

    def __init__(self, data: Path, recipe: PointNetRecipe) -> None:
        self.recipe = recipe
        self.characters = [entry.path for entry in list_characters(data) if entry.split == "train"]
        self.objects = sorted((data / "static").glob("*.glb"))
        self._read, self._cloud = cache(read_character), cache(self._sample_cloud)

    def _sample_cloud(self, index: int) -> np.ndarray:
        rng = np.random.default_rng([self.recipe.seed, 0, index])
        paths = self.objects if self.objects and rng.random() < OBJECT_SHARE else self.characters
        character = self._read(paths[rng.integers(len(paths))])
        animations = character.animations or (REST,)
        animation = animations[rng.integers(len(animations))]
        mesh = character.pose(animation, rng.uniform(0, animation.duration))
        return farthest_point_sample([mesh.sample(CANDIDATES, rng)])[0].numpy()

    def batch(self, number: int) -> PointClouds:
        rng, clouds = np.random.default_rng([self.recipe.seed, 1, number]), []
        for index in rng.integers(self.recipe.poses, size=BATCH):
            stretch = np.exp(rng.normal(0, 0.15, 3)) * (rng.choice([-1, 1]), 1, 1)
            points = self._cloud(index) * stretch @ orbit_rotation(rng.uniform(0, 360), rng.normal(10, 15)).T
            low, high = points.min(axis=0), points.max(axis=0)
            clouds.append((points - (low + high) / 2) * rng.uniform(1.4, 2.1) / (high - low).max())
        return torch.tensor(np.array(clouds), dtype=torch.float32)
