"""A clip's joints, streamed through the same window as its shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Float

from fourd_core.backbones.compact.backbone import CompactBackbone
from fourd_core.backbones.compact.condition import CompactCondition
from fourd_core.joints.storage import JOINTS_FILE, read_joint_head
from fourd_core.swit.adapter import Adapter, merge_adapters
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.swit.stream import StreamingDenoiser
from fourd_core.swit.window import AttentionWindow


@dataclass(frozen=True)
class JointEstimate:
    """One frame's. It has the joints of every body plan, since the plan is chosen for the whole clip afterwards."""

    joints: Float[np.ndarray, "joint 3"]
    """In crop coordinates."""
    confidences: Float[np.ndarray, " joint"]
    plan_probabilities: Float[np.ndarray, " plan"]
    prediction: Float[np.ndarray, "token channel"]
    """The clean latents that the network predicts on the way, which is the work of sampling's first step."""


class JointEstimator:
    """The compact network on pure noise, which it ignores, with the joint head in place of its own."""

    def __init__(
        self,
        backbone: CompactBackbone,
        window_frames: int,
        adapter: Adapter | None = None,
        fine_tune: Adapter | None = None,
    ) -> None:
        """`adapter` replaces the temporal one, which is used whenever the window is wider than one frame.

        `fine_tune` stacks on that, if it was trained with joints. One that was not would only mislead the head.
        """
        adapter = adapter or (backbone.temporal_adapter if window_frames > 1 else None)
        self.backbone, self.adapters = backbone, [adapter] if adapter else []
        self.adapters += [fine_tune] if fine_tune and fine_tune.recipe.get("joint_weight") else []
        self.window = replace(adapter.window if adapter else AttentionWindow(), frames=window_frames)

    @property
    def digests(self) -> list[str]:
        """Of the weights that it uses. The head names the network that it was trained with."""
        return [self.backbone.digest, *(adapter.weights().digest for adapter in self.adapters)]

    def shares_first_step(self, backbone: Backbone[Any], sampling: SamplingConfig) -> bool:
        """Whether that is sampled with the same weights and window."""
        digests = [backbone.digest, *(adapter.weights().digest for adapter in sampling.adapters)]
        return (digests, sampling.window) == (self.digests, self.window)

    @torch.no_grad()
    def estimate(self, conditions: Sequence[CompactCondition]) -> Iterator[JointEstimate]:
        backbone = self.backbone
        head = read_joint_head(backbone.folder / JOINTS_FILE, backbone.digest).to(backbone.device)
        stream = StreamingDenoiser(merge_adapters(backbone.network, self.adapters), self.window, conditions, budget=0)
        zeros = torch.zeros(backbone.latent_shape, device=backbone.device)
        for _, state in stream.final_states((zeros[condition.token_positions] for condition in conditions), sigma=1.0):
            output = head(state)
            probabilities = output.confidence_logits.sigmoid(), output.plan_logits.softmax(dim=-1)
            values = output.joints, *probabilities, backbone.network.velocity(state)
            yield JointEstimate(*(value[0, 0].cpu().numpy() for value in values))
