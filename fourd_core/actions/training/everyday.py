"""Training `everyday`. Every clip is made afresh, so none is seen twice."""

from collections import deque
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, l1_loss, normalize, pad

from fourd_core.actions.data.colour_video import mean_body
from fourd_core.actions.model.config import STRIDE
from fourd_core.actions.model.losses import Scalar
from fourd_core.actions.model.recogniser import LOGIT_SCALE, REJECTION_COSINE, ActionClassifier, Recogniser, pool_tubes
from fourd_core.actions.model.storage import read_encoder, resolve_weights
from fourd_core.actions.model.tubes import Tubes, build_tubes
from fourd_core.actions.sliding_windows import EVERYDAY_DATA
from fourd_core.actions.training.everyday_clips import WINDOW_SECONDS, EverydayClips
from fourd_core.actions.training.everyday_recipe import EverydayRecipe
from fourd_core.actions.training.trainer import ActionTrainer
from fourd_core.formats.motion_library import read_motion_library
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.motion.everyday.written import ACTIONS, NONE

FRAMES, MOTION_PULL = 24, 8.0
EARLY_ANCHORS, EARLY_SHARE = 14, 0.8
"""This share of the steps has fewer anchors, which nearly halves their cost."""
LABEL_SMOOTHING = 0.05
TRACKED = HUMAN.indices("Head", "Hips", "LeftHand_End", "RightHand_End", "LeftFoot", "RightFoot")
JOINT_WEIGHT = 4.0
"""Finding these joints in each step is a second loss, which says far more about a clip than its label does."""


class _WithJoints(nn.Module):
    def __init__(self, network: ActionClassifier) -> None:
        super().__init__()
        self.encoder, self.network = network.encoder, network
        self.joint_head = nn.Linear(network.classes.shape[1], 3 * len(TRACKED))

    def forward(self, tubes: Tubes) -> tuple[Tensor, Tensor]:
        """The whole clip's logits, and each step's joints."""
        features = self.encoder(tubes)
        cosines = self.network.embed_clip(features)[:, -1] @ normalize(self.network.classes, dim=-1).T
        joints = 0.1 * self.joint_head(pool_tubes(features, per_frame=True)).unflatten(-1, (-1, 3))
        return LOGIT_SCALE * pad(cosines.float(), (0, 1), value=REJECTION_COSINE), joints.float()


def train_everyday(data: Path, recipe: EverydayRecipe, trainer: ActionTrainer) -> Recogniser:
    start, provenance = read_encoder(resolve_weights(recipe.start))
    model_config = replace(start.model_config, frames=FRAMES, motion_pull=MOTION_PULL)
    library, device = read_motion_library(data, "train"), trainer.accelerator.device
    source = EverydayClips(library, mean_body(), model_config, recipe.seed)
    torch.manual_seed(recipe.seed)
    network = ActionClassifier(model_config, len(ACTIONS), per_frame=False)
    network.encoder.load_state_dict(start.state_dict())

    def loss(prepared: nn.Module, step: int) -> Scalar:
        rng = np.random.default_rng([recipe.seed, 6, step])
        clips = [source.draw(rng) for _ in range(recipe.clips)]
        points = torch.from_numpy(np.stack([clip.points for clip in clips])).float().to(device)
        joints = torch.from_numpy(np.stack([clip.joints[STRIDE - 1 :: STRIDE, TRACKED] for clip in clips])).to(points)
        labels = torch.tensor([(*ACTIONS, NONE).index(clip.action) for clip in clips], device=device)
        anchors = (
            min(EARLY_ANCHORS, model_config.anchors) if step < EARLY_SHARE * recipe.steps else model_config.anchors
        )
        tubes = build_tubes(points, replace(model_config, anchors=anchors))
        with trainer.precision():
            logits, found = prepared(tubes)
        return cross_entropy(logits, labels, label_smoothing=LABEL_SMOOTHING) + JOINT_WEIGHT * l1_loss(found, joints)

    model = _WithJoints(network).to(device).train()
    deque(trainer.fit(model, loss, recipe, [clip.name for clip in library.clips]), maxlen=0)
    # The encoder's terms credit the motion library's source already.
    provenance = {
        "recipe": asdict(replace(recipe, start=Path(recipe.start).name)),
        "data": [EVERYDAY_DATA],
        "terms": provenance.get("terms", []),
    }
    return Recogniser(network.eval(), ACTIONS, WINDOW_SECONDS[1], provenance=provenance)
