"""A recogniser for new actions, from a few recordings of each."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fourd_core.actions.data.datasets import ActionDataset, LabelledRecording
from fourd_core.actions.data.recordings import Recording
from fourd_core.actions.model.recogniser import Recogniser
from fourd_core.actions.training.cache import RecordingCache
from fourd_core.actions.training.finetuning import train_recogniser
from fourd_core.actions.training.recipes import FEW_SHOT
from fourd_core.actions.training.splits import DataSource, split_dataset
from fourd_core.actions.training.trainer import ActionTrainer
from fourd_core.progress import Progress
from fourd_core.settings import RecordingSettings
from fourd_core.training.accelerator import make_accelerator


def train_few_shot(support_set: Mapping[str, Sequence[Recording]], progress: Progress) -> Recogniser:
    """Each class is its recordings' mean embedding. Nothing is trained, so nothing is written."""

    def example(recording: Recording, label: int) -> LabelledRecording:
        return LabelledRecording(Path(), lambda settings, pool: recording, label)

    examples = tuple(example(each, label) for label, own in enumerate(support_set.values()) for each in own)
    split = split_dataset(DataSource("own recordings", ActionDataset(tuple(support_set), examples)), FEW_SHOT)
    trainer = ActionTrainer(RecordingCache(RecordingSettings(), None), Path(), make_accelerator(), progress)
    return train_recogniser(split, FEW_SHOT, trainer)
