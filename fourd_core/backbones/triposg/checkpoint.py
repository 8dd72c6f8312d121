"""Reading a checkpoint in the official layout, strictly: every size from its configs, every tensor in its place."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from torch import nn

from fourd_core.backbones.triposg.dit import Dit, DitConfig
from fourd_core.backbones.triposg.layers import AttentionProjections
from fourd_core.backbones.triposg.preprocessing import ImagePreprocessor
from fourd_core.backbones.triposg.vae import Vae, VaeConfig
from fourd_core.errors import InputError, reading
from fourd_core.formats.json_files import read_json
from fourd_core.formats.weights import WeightFile
from fourd_core.runtime.features import load_pretrained

T = TypeVar("T")
M = TypeVar("M", bound=nn.Module)

WEIGHTS = "diffusion_pytorch_model.safetensors"
DIGEST_VALUES = 256
"""How many of each tensor's values go into the digest. Hashing all 6 GB would take longer than loading them."""


@dataclass(frozen=True)
class TripoSGCheckpoint:
    dit: Dit
    vae: Vae
    image_encoder: Any
    preprocessor: ImagePreprocessor
    shift: float
    digest: str


def is_checkpoint(folder: Path) -> bool:
    return (folder / "transformer").is_dir() or (folder / "model_index.json").is_file()


def read_config(folder: Path, config_type: type[Any]) -> Any:
    """A `DitConfig` or a `VaeConfig` from its component's folder."""
    defaults = vars(config_type())
    return _config(folder / "config.json", lambda c: config_type(**{k: type(v)(c[k]) for k, v in defaults.items()}))


def read_checkpoint(folder: Path, device: torch.device, dtype: torch.dtype) -> TripoSGCheckpoint:
    from transformers import Dinov2Model

    timesteps, shift = _config(folder / "scheduler" / "scheduler_config.json", _schedule)
    preprocessor = _config(folder / "feature_extractor_dinov2" / "preprocessor_config.json", _preprocessor)
    dit_config, vae_config = read_config(folder / "transformer", DitConfig), read_config(folder / "vae", VaeConfig)
    dit, digest = _load_model(lambda: Dit(dit_config, timesteps), folder / "transformer" / WEIGHTS, device, dtype)
    vae, _ = _load_model(lambda: Vae(vae_config), folder / "vae" / WEIGHTS, device, dtype)
    encoder = load_pretrained(Dinov2Model, folder / "image_encoder_dinov2", dtype=dtype).to(device)
    return TripoSGCheckpoint(dit, vae, encoder, preprocessor, shift, digest)


def _config(path: Path, parse: Callable[[Any], T]) -> T:
    with reading(path, "a TripoSG config", ValueError, KeyError, TypeError):
        return parse(read_json(path))


def _schedule(config: Any) -> tuple[int, float]:
    if config["use_dynamic_shifting"]:
        raise ValueError("use_dynamic_shifting is not supported")
    return int(config["num_train_timesteps"]), float(config["shift"])


def _preprocessor(config: Any) -> ImagePreprocessor:
    sizes = int(config["size"]["shortest_edge"]), int(config["crop_size"]["height"])
    return ImagePreprocessor(*sizes, tuple(config["image_mean"]), tuple(config["image_std"]))


def _load_model(build: Callable[[], M], path: Path, device: torch.device, dtype: torch.dtype) -> tuple[M, str]:
    """The frozen model and its digest. Tensors go to the device one at a time, so the file is never all in memory."""
    with torch.device("meta"):
        model = build()
    expected = {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
    tensors, samples = {}, {}
    with reading(path, "safetensors", SafetensorError), safe_open(path, "pt") as file:
        found = {name: file.get_slice(name).get_shape() for name in list(file.keys())}
        if wrong := sorted(name for name in expected | found if expected.get(name) != found.get(name)):
            shapes = f"{found.get(wrong[0], 'missing')} and should be {expected.get(wrong[0], 'absent')}"
            raise InputError(f"{path} does not match its config.json: {wrong[0]} is {shapes}.")
        for name in expected:
            tensor = file.get_tensor(name)
            tensors[name], samples[name] = tensor.to(device, dtype, copy=True), tensor.flatten()[:DIGEST_VALUES].clone()
    model.load_state_dict(tensors, assign=True)
    for module in model.modules():
        if isinstance(module, AttentionProjections):
            module.regroup()
    return model.eval().requires_grad_(False), WeightFile(samples, {}).digest
