"""The joint head, which reads the compact network's last tokens.

Every token votes for every joint, with a weight, an offset from its own position and a depth. A joint starts as the
weighted mean of its votes. One attention layer among the joints then refines them all, and scores each.
"""

from dataclasses import dataclass

import torch
from einops import einsum, rearrange
from jaxtyping import Float
from torch import Tensor, nn

from fourd_core.backbones.compact.condition import GRID
from fourd_core.backbones.compact.network import CompactState
from fourd_core.skeleton.body_plans import JOINTS, PLAN_NAMES

JOINT_WIDTH = 96


@dataclass(frozen=True)
class JointOutput:
    """Positions are in crop coordinates."""

    joints: Float[Tensor, "clip frame joint 3"]
    confidence_logits: Float[Tensor, "clip frame joint"]
    plan_logits: Float[Tensor, "clip frame plan"]
    mean_votes: Float[Tensor, "clip frame joint 3"]
    votes: Float[Tensor, "clip frame token joint 3"]
    log_weights: Float[Tensor, "clip frame token joint"]
    token_centres: Float[Tensor, "clip frame token 3"]


class JointHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.hidden = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU())
        self.vote_out = nn.Linear(2 * width, 4 * len(JOINTS))
        self.feature_out = nn.Linear(2 * width, JOINT_WIDTH)
        self.plan_out = nn.Linear(2 * width, len(PLAN_NAMES))
        self.embeddings = nn.Parameter(0.3 * torch.randn(len(JOINTS), JOINT_WIDTH))
        self.position_in = nn.Linear(3, JOINT_WIDTH)
        self.refiner = nn.TransformerEncoderLayer(
            JOINT_WIDTH, 2, 2 * JOINT_WIDTH, dropout=0.0, activation="gelu", batch_first=True, norm_first=True
        )
        self.joint_out = nn.Linear(JOINT_WIDTH, 4)
        for layer in (self.vote_out, self.plan_out, self.joint_out):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, state: CompactState) -> JointOutput:
        hidden, valid, positions = self.hidden(state.tokens), state.valid[..., None], state.condition.token_positions
        centres = torch.stack([positions % GRID, positions // GRID], dim=-1) * (2 / GRID) + (1 / GRID - 1)
        centres = nn.functional.pad(centres, (0, 1))
        raw = rearrange(self.vote_out(hidden).float(), "... (joint value) -> ... joint value", value=4)
        votes = centres[..., None, :] + 0.25 * raw[..., :3]
        log_weights = raw[..., 3].masked_fill(~valid, -1e4).log_softmax(dim=2)
        mean_votes = (log_weights.exp()[..., None] * votes).sum(dim=2)

        pooled = einsum(log_weights.exp(), self.feature_out(hidden), "c f token joint, c f token d -> c f joint d")
        joint_tokens = pooled + self.embeddings + self.position_in(2 * mean_votes)
        refined = self.joint_out(self.refiner(joint_tokens.flatten(0, 1))).float().unflatten(0, pooled.shape[:2])
        plan_logits = (self.plan_out(hidden).float() * valid).sum(dim=2) / valid.sum(dim=2)
        joints = mean_votes + 0.1 * refined[..., :3]
        return JointOutput(joints, refined[..., 3], plan_logits, mean_votes, votes, log_weights, centres)
