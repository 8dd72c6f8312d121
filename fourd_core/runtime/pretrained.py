"""A published model's tensors, used as its layers. Importing `transformers` would take longer than encoding a clip."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from fourd_core.errors import InputError, reading

Grid = Float[Tensor, "image row column channel"]


@dataclass(frozen=True, eq=False, repr=False)
class Layers:
    """Those whose names start with `prefix`. `layers / "name"` goes down a level, and `layers["name"]` is a tensor."""

    tensors: dict[str, Tensor]
    prefix: str = ""

    @classmethod
    def read(cls, folder: Path, model: str, shapes: Mapping[str, tuple[int, ...]], like: Tensor) -> "Layers":
        """With the device and type of `like`. The `shapes` of a few tensors tell `model` from its relatives."""
        with reading(folder, "a model; delete it and download it again", SafetensorError):
            tensors = load_file(folder / "model.safetensors")
        if any(name not in tensors or tensors[name].shape != shape for name, shape in shapes.items()):
            raise InputError(f"The weights in {folder} are not those of {model}.")
        return cls({name: tensor.to(like, copy=True) for name, tensor in tensors.items()})

    def __truediv__(self, name: str) -> "Layers":
        return Layers(self.tensors, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def linear(self, name: str, x: Tensor) -> Tensor:
        """Also a 1 × 1 convolution of a grid."""
        return F.linear(x, self[f"{name}.weight"].flatten(1), self[f"{name}.bias"])

    def norm(self, name: str, x: Tensor, eps: float = 1e-6) -> Tensor:
        return torch.layer_norm(x, x.shape[-1:], self[f"{name}.weight"], self[f"{name}.bias"], eps)

    def conv(self, name: str, x: Grid, stride: int, padding: int = 0) -> Grid:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        groups = x.shape[-1] // weight.shape[1]
        return F.conv2d(x.permute(0, 3, 1, 2), weight, bias, stride, padding, groups=groups).permute(0, 2, 3, 1)
