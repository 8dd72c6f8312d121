"""The compact network and its joint head, trained as one model on the sum of their losses."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from fourd_core.backbones.compact.condition import CompactCondition
from fourd_core.backbones.compact.network import CompactNetwork
from fourd_core.joints.head import JointHead, JointOutput
from fourd_core.joints.loss import attribute_loss, joint_loss, landmark_loss
from fourd_core.swit.backbone import Latents, Sigmas
from fourd_core.swit.window import AttentionWindow
from fourd_core.training.batches import LatentBatch
from fourd_core.training.flow import FlowMatchingLoss

JOINT_WEIGHT = 0.3
"""Of the joint loss against the flow loss, which makes the two about equal."""


class MultiTaskNetwork(nn.Module):
    def __init__(self, network: CompactNetwork, joint_head: JointHead) -> None:
        super().__init__()
        self.network, self.joint_head = network, joint_head

    def forward(
        self, latents: Latents, sigmas: Sigmas, condition: CompactCondition, window: AttentionWindow
    ) -> tuple[Latents, JointOutput]:
        state = self.network.final_state(latents, sigmas, condition, window)
        return self.network.velocity(state), self.joint_head(state)


def multitask_loss(
    flow: FlowMatchingLoss,
    model: nn.Module,
    batch: LatentBatch,
    generator: torch.Generator,
    joint_weight: float = JOINT_WEIGHT,
) -> Float[Tensor, ""]:
    """`model` runs a `MultiTaskNetwork`, perhaps across processes."""
    assert batch.joints is not None and batch.body_plan is not None
    (velocity, output), target, sigmas = flow.run(model, batch, generator)
    valid = batch.token_positions >= 0
    joints = joint_loss(output, batch.joints, batch.body_plan, valid, batch.in_view)
    if batch.in_view is not None:
        assert batch.landmarks is not None and batch.facings is not None and batch.contacts is not None
        joints = joints + landmark_loss(output, batch.landmarks, valid)
        joints = joints + attribute_loss(output, batch.facings, batch.contacts, batch.in_view)
    return flow.of_error(velocity - target, sigmas, batch) + joint_weight * joints
