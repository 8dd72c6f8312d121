"""The parts of a recogniser's head that are computed from the encoder's features, with no gradient descent."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.model.readout import Readout, clip_statistics
from fourd_core.actions.model.recogniser import REJECTION_COSINE, ActionClassifier, Recogniser, pool_tubes
from fourd_core.actions.model.tubes import build_tubes
from fourd_core.actions.training.batches import ActionBatch
from fourd_core.actions.training.trainer import ActionTrainer
from fourd_core.progress import with_progress

MEAN_EXAMPLES = 64
"""The most recordings of one class that its mean is taken over."""
RIDGE = 0.25


@torch.no_grad()
def imprint_class_weights(network: ActionClassifier, batches: list[ActionBatch], centre: bool) -> None:
    """Weight imprinting: a class starts at its clips' centred mean embedding. A random head would harm the encoder.

    With `centre`, the embeddings themselves are centred too, which spreads out their similarities to the class means.
    """
    tubes = (build_tubes(batch.clips, network.encoder.model_config) for batch in batches)
    pooled = torch.cat([pool_tubes(network.encoder(each), network.per_frame)[:, -1] for each in tubes])
    if centre:
        network.norm.bias.sub_(network.norm(pooled).mean(dim=0))
    embeddings, labels = normalize(network.norm(pooled), dim=-1), torch.cat([batch.labels[:, -1] for batch in batches])
    members = one_hot(labels + 1, len(network.classes) + 1)[:, 1:].T.float()
    seen = members.any(dim=1)
    network.classes[seen] = normalize(members[seen] @ (embeddings - embeddings.mean(dim=0)), dim=-1)


@torch.no_grad()
def fit_readout(network: ActionClassifier, batches: Iterable[ActionBatch], mirrored: int) -> Readout:
    """The first `mirrored` clips of each batch keep their label if the cosines name it, and otherwise have none.

    So an action that is its own mirror image stays whole, and one of one hand scores low with the other.
    """
    statistics, targets = [], []
    for batch in batches:
        layers = network.encoder.by_layer(build_tubes(batch.clips, network.encoder.model_config))
        cosines = network.embed_clip(layers[-1])[:, -1] @ normalize(network.classes, dim=-1).T
        members = one_hot(batch.labels[:, -1] + 1, len(network.classes) + 1)[:, 1:].float()
        named = (cosines == cosines.amax(dim=1, keepdim=True)) & (cosines > REJECTION_COSINE)
        members[:mirrored] *= named[:mirrored]
        statistics.append(clip_statistics(layers)[:, -1].clone())
        targets.append(members)
    return Readout.fitted(torch.cat(statistics), torch.cat(targets), RIDGE)


def class_means(recogniser: Recogniser, examples: Sequence[LabelledRecording], trainer: ActionTrainer) -> Tensor:
    totals, count = torch.zeros_like(recogniser.network.classes), len(recogniser.labels)
    for label in with_progress(range(count), "Averaging each action", count, trainer.progress):
        for example in [example for example in examples if example.label == label][:MEAN_EXAMPLES]:
            totals[label] += recogniser.embedding(trainer.cache.recording(example, recogniser.model_config.pool).points)
    return normalize(totals, dim=-1)
