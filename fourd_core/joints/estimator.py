"""A clip's joints, streamed through the same window as its shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from jaxtyping import Float

from fourd_core.backbones.compact.condition import CompactCondition
from fourd_core.geometry.crop import Crop
from fourd_core.geometry.mesh import Points
from fourd_core.joints.coordinates import from_crop_coordinates
from fourd_core.joints.head import JointHead
from fourd_core.joints.storage import JOINTS_FILE, read_joint_head
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.swit.adapter import Adapter, merge_adapters
from fourd_core.swit.backbone import Backbone, FlowTransformer, FolderBackbone
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.swit.stream import StreamingDenoiser
from fourd_core.swit.window import AttentionWindow


@dataclass(frozen=True)
class JointEstimate:
    """One frame's. It has the joints of every body plan, since the plan is chosen for the whole clip afterwards."""

    joints: Float[np.ndarray, "joint 3"]
    """In crop coordinates."""
    confidences: Float[np.ndarray, " joint"]
    in_view: Float[np.ndarray, " joint"]
    contacts: Float[np.ndarray, " joint"]
    """These three are probabilities."""
    plan_probabilities: Float[np.ndarray, " plan"]
    facings: Float[np.ndarray, "facing 3"]
    """In the crop's axes."""
    landmarks: Float[np.ndarray, "landmark 3"]
    """In crop coordinates."""
    prediction: Float[np.ndarray, "token channel"]
    """The clean latents that the network predicts on the way, which is the work of sampling's first step."""

    def in_camera_frame(self, crop: Crop) -> tuple[Points, Points, Points]:
        """The joints and the landmarks, with the subject's centroid at a depth of 1 in `crop`; and the facings."""
        joints, landmarks = (from_crop_coordinates(x, 1.0, crop.tan_half_fov) for x in (self.joints, self.landmarks))
        return joints @ crop.rotation.T, landmarks @ crop.rotation.T, self.facings @ crop.rotation.T

    def mean_confidence(self, plan: BodyPlan) -> float:
        """Over the plan's joints that are in view."""
        return float(np.average(self.confidences[plan.rows], weights=self.in_view[plan.rows] + 1e-6))


class JointEstimator:
    """The compact network on pure noise, which it ignores, with the joint head in place of its own."""

    def __init__(
        self,
        backbone: FolderBackbone[CompactCondition],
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

    def read(self, crop: Crop) -> JointEstimate:
        """One crop on its own."""
        (estimate,) = self.estimate(self.backbone.encode_images([crop]))
        return estimate

    @cached_property
    def _head(self) -> JointHead:
        return read_joint_head(self.backbone.folder / JOINTS_FILE, self.backbone.digest).to(self.backbone.device)

    @cached_property
    def _network(self) -> FlowTransformer[CompactCondition, Any]:
        return merge_adapters(self.backbone.network, self.adapters)

    @torch.no_grad()
    def estimate(self, conditions: Sequence[CompactCondition]) -> Iterator[JointEstimate]:
        backbone = self.backbone
        stream = StreamingDenoiser(self._network, self.window, conditions, budget=0)
        zeros = torch.zeros(backbone.latent_shape, device=backbone.device)
        for _, state in stream.final_states((zeros[condition.token_positions] for condition in conditions), sigma=1.0):
            output = self._head(state)
            logits = output.confidence_logits, output.in_view_logits, output.contact_logits
            probabilities = *map(torch.sigmoid, logits), output.plan_logits.softmax(dim=-1)
            face = output.facings, output.landmark_votes.mean
            values = output.joints, *probabilities, *face, backbone.network.velocity(state)
            yield JointEstimate(*(value[0, 0].cpu().numpy() for value in values))
