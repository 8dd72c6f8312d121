"""The joint head, which reads the compact network's last tokens.

Every token votes for every joint, with a weight, an offset from its own position and a depth. A joint starts as the
weighted mean of its votes. One attention layer among the joints then refines them all, and gives each one's
confidence, whether it is in view and whether it rests on the floor, and which way the head, chest and hips face. The
landmarks of the face are the weighted means of votes of their own.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from einops import einsum, rearrange
from jaxtyping import Float
from torch import Tensor, nn

from fourd_core.backbones.compact.condition import GRID
from fourd_core.backbones.compact.network import CompactState
from fourd_core.skeleton.body_plans import FACING_JOINTS, JOINTS, LANDMARKS, PLAN_NAMES

JOINT_WIDTH = 96
IN_VIEW_PRIOR = 2.0
"""Added to the logit, since most joints are in view."""
FACING_ROWS = [JOINTS.index(name) for name in FACING_JOINTS]


@dataclass(frozen=True)
class Votes:
    """Every token's, for each of some points. Positions are in crop coordinates."""

    positions: Float[Tensor, "clip frame token point 3"]
    log_weights: Float[Tensor, "clip frame token point"]
    token_centres: Float[Tensor, "clip frame token 3"]

    @cached_property
    def mean(self) -> Float[Tensor, "clip frame point 3"]:
        return (self.log_weights.exp()[..., None] * self.positions).sum(dim=2)


@dataclass(frozen=True)
class JointOutput:
    joints: Float[Tensor, "clip frame joint 3"]
    """In crop coordinates."""
    confidence_logits: Float[Tensor, "clip frame joint"]
    in_view_logits: Float[Tensor, "clip frame joint"]
    contact_logits: Float[Tensor, "clip frame joint"]
    facings: Float[Tensor, "clip frame facing 3"]
    """In the crop's axes. Each is the expected unit vector, so it is short where the direction is in doubt."""
    plan_logits: Float[Tensor, "clip frame plan"]
    joint_votes: Votes
    landmark_votes: Votes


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
        self.landmark_vote_out = nn.Linear(2 * width, 4 * len(LANDMARKS))
        self.attribute_out = nn.Linear(JOINT_WIDTH, 5)
        for layer in (self.vote_out, self.plan_out, self.joint_out, self.landmark_vote_out, self.attribute_out):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, state: CompactState) -> JointOutput:
        hidden, valid = self.hidden(state.tokens), state.valid[..., None]
        votes, landmark_votes = (_votes(layer(hidden), state) for layer in (self.vote_out, self.landmark_vote_out))
        pooled = einsum(
            votes.log_weights.exp(), self.feature_out(hidden), "c f token joint, c f token d -> c f joint d"
        )
        joint_tokens = pooled + self.embeddings + self.position_in(2 * votes.mean)
        refined = self.refiner(joint_tokens.flatten(0, 1)).unflatten(0, pooled.shape[:2])
        own, attributes = self.joint_out(refined).float(), self.attribute_out(refined).float()
        return JointOutput(
            joints=votes.mean + 0.1 * own[..., :3],
            confidence_logits=own[..., 3],
            in_view_logits=IN_VIEW_PRIOR + attributes[..., 0],
            contact_logits=attributes[..., 1],
            facings=0.3 * attributes[:, :, FACING_ROWS, 2:],
            plan_logits=(self.plan_out(hidden).float() * valid).sum(dim=2) / valid.sum(dim=2),
            joint_votes=votes,
            landmark_votes=landmark_votes,
        )


def _votes(raw: Float[Tensor, "clip frame token value"], state: CompactState) -> Votes:
    positions = state.condition.token_positions
    centres = torch.stack([positions % GRID, positions // GRID], dim=-1) * (2 / GRID) + (1 / GRID - 1)
    centres, raw = (
        nn.functional.pad(centres, (0, 1)),
        rearrange(raw.float(), "... (point four) -> ... point four", four=4),
    )
    log_weights = raw[..., 3].masked_fill(~state.valid[..., None], -1e4).log_softmax(dim=2)
    return Votes(centres[..., None, :] + 0.25 * raw[..., :3], log_weights, centres)
