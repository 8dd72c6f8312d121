"""Dynamic4D's weight files: pre-trained encoders, with their decoder, and recognisers."""

import math
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

import torch
from torch import nn

from fourd_core.actions.model.autoencoder import MaskedAutoencoder
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.encoder import Encoder, build_encoder
from fourd_core.actions.model.readout import Readout, statistic_count
from fourd_core.actions.model.recogniser import ActionClassifier, Recogniser
from fourd_core.actions.model.supervised import SupervisedModel
from fourd_core.errors import InputError, reading, writing
from fourd_core.formats.weights import MALFORMED, WeightFile, has_kind, read_weights, write_weights
from fourd_core.runtime.hub import shipped

ENCODER, RECOGNISER = "point-cloud encoder", "recogniser"
SHIPPED = ("everyday", "msr", "utd", "synthetic", "encoder")
DAMAGED = (*MALFORMED, RuntimeError, ArithmeticError, AssertionError)

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def resolve_weights(name: str | Path) -> Path:
    """A shipped file by its short name, or else the path as given."""
    return shipped("weights") / f"dynamic4d-{name}.safetensors" if name in SHIPPED else Path(name)


def check_destination(path: Path) -> Path:
    """Called before training, so that a bad path wastes no run and no other kind of file is overwritten."""
    if path.exists() and not (has_kind(path, ENCODER) or has_kind(path, RECOGNISER)):
        raise InputError(f"{path} exists and is not an encoder or a recogniser: choose another name.")
    with writing(path), TemporaryFile(dir=path.parent):
        return path


def write_encoder(path: Path, model: MaskedAutoencoder | SupervisedModel, provenance: dict[str, Any]) -> None:
    """With its decoder, if it has one. Only training needs the momentum encoder and the supervised heads."""
    tensors = {name: x for name, x in model.state_dict().items() if name.startswith(("encoder.", "decoder."))}
    objectives = model.decoder.objectives if isinstance(model, MaskedAutoencoder) else ()
    metadata = {"architecture": asdict(model.encoder.model_config), "objectives": objectives, "provenance": provenance}
    write_weights(path, ENCODER, WeightFile(tensors, metadata))


def read_autoencoder(path: Path) -> MaskedAutoencoder:
    weights = read_weights(path, ENCODER)
    metadata, tensors = weights.metadata, weights.tensors
    copied = {name.replace("encoder.", "momentum.", 1): tensor.clone() for name, tensor in tensors.items()}
    with reading(path, f"a {ENCODER}", *DAMAGED):
        model_config = ModelConfig(**metadata["architecture"])
        return _load_state(lambda: MaskedAutoencoder(model_config, metadata["objectives"]), copied | tensors)


def write_recogniser(path: Path, recogniser: Recogniser) -> None:
    metadata = {
        "architecture": asdict(recogniser.model_config),
        "per_frame": recogniser.network.per_frame,
        "labels": recogniser.labels,
        "seconds": recogniser.seconds,
        "temperature": recogniser.temperature,
        "provenance": recogniser.provenance,
        "either_hand": recogniser.either_hand,
        "rejection_cosine": recogniser.rejection_cosine,
    }
    write_weights(path, RECOGNISER, WeightFile(recogniser.network.state_dict(), metadata))


def read_recogniser(path: Path) -> Recogniser:
    weights = read_weights(path, RECOGNISER)
    with reading(path, f"a {RECOGNISER}", *DAMAGED):
        metadata, model_config = weights.metadata, ModelConfig(**weights.metadata["architecture"])
        labels, seconds, temperature = tuple(map(str, metadata["labels"])), metadata["seconds"], metadata["temperature"]
        rejection_cosine = metadata["rejection_cosine"]
        if not (labels and 0 < seconds < math.inf and 0 < temperature < math.inf and -1 <= rejection_cosine <= 1):
            raise ValueError("its labels, duration, temperature or rejection cosine are damaged")

        def build() -> ActionClassifier:
            network = ActionClassifier(model_config, len(labels), bool(metadata["per_frame"]))
            network.means = torch.empty_like(network.classes) if "means" in weights.tensors else None
            if "readout.weights" in weights.tensors:
                count = statistic_count(model_config)
                network.readout = Readout(torch.empty(count), torch.empty(len(labels), count))
            return network

        network = _load_state(build, weights.tensors)
        provenance, either_hand = dict(metadata["provenance"]), bool(metadata["either_hand"])
        return Recogniser(network, labels, seconds, temperature, provenance, either_hand, rejection_cosine)


def read_encoder(path: Path) -> tuple[Encoder, dict[str, Any]]:
    """From either kind of file, with its provenance."""
    if has_kind(path, RECOGNISER):
        recogniser = read_recogniser(path)
        return recogniser.network.encoder, recogniser.provenance
    weights = read_weights(path, ENCODER)
    tensors = {name[len("encoder.") :]: each for name, each in weights.tensors.items() if name.startswith("encoder.")}
    with reading(path, f"a {ENCODER}", *DAMAGED):
        model_config = ModelConfig(**weights.metadata["architecture"])
        return _load_state(lambda: build_encoder(model_config), tensors), dict(weights.metadata["provenance"])


def _load_state(build: Callable[[], ModuleT], tensors: dict[str, torch.Tensor]) -> ModuleT:
    """Builds the model on the meta device, so that false sizes in a header allocate no memory."""
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("some of its weights are not numbers")
    with torch.device("meta"):
        model = build()
    model.load_state_dict(tensors, assign=True)
    return model.eval()
