"""A published model's tensors, used as its layers. Importing `transformers` would take longer than encoding a clip."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from fourd_core.errors import InputError, reading
from fourd_core.runtime.int8 import Int8Linear, is_wide

Grid = Float[Tensor, "image row column channel"]


@dataclass(frozen=True, eq=False, repr=False)
class Layers:
    """Those whose names start with `prefix`. `layers / "name"` goes down a level, and `layers["name"]` is a tensor."""

    tensors: dict[str, Tensor]
    prefix: str = ""
    int8: dict[str, Int8Linear] = field(default_factory=dict)
    """The linear layers that run in 8 bits, by their full names."""

    @classmethod
    def read(cls, folder: Path, model: str, shapes: Mapping[str, tuple[int, ...]], like: Tensor) -> "Layers":
        """With the device and type of `like`. The `shapes` of a few tensors tell `model` from its relatives."""
        with reading(folder, "a model; delete it and download it again", SafetensorError):
            tensors = load_file(folder / "model.safetensors")
        if any(name not in tensors or tensors[name].shape != shape for name, shape in shapes.items()):
            raise InputError(f"The weights in {folder} are not those of {model}.")
        return cls({name: tensor.to(like, copy=True) for name, tensor in tensors.items()})

    def with_int8(self, *prefixes: str) -> "Layers":
        """From float32 on a CPU. The wide linear layers whose names start with any of `prefixes` run in 8 bits."""
        wide = (name for name, tensor in self.tensors.items() if name.startswith(prefixes) and is_wide(tensor))
        layers = (name.removesuffix(".weight") for name in wide)
        return replace(self, int8={name: Int8Linear(self[f"{name}.weight"], self[f"{name}.bias"]) for name in layers})

    def __truediv__(self, name: str) -> "Layers":
        return Layers(self.tensors, f"{self.prefix}{name}.", self.int8)

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def linear(self, name: str, x: Tensor) -> Tensor:
        """Also a 1 × 1 convolution of a grid."""
        if layer := self.int8.get(self.prefix + name):
            return layer(x)
        return F.linear(x, self[f"{name}.weight"].flatten(1), self[f"{name}.bias"])

    def norm(self, name: str, x: Tensor, eps: float = 1e-6) -> Tensor:
        return torch.layer_norm(x, x.shape[-1:], self[f"{name}.weight"], self[f"{name}.bias"], eps)

    def conv(self, name: str, x: Grid, stride: int, padding: int = 0) -> Grid:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        groups = x.shape[-1] // weight.shape[1]
        return F.conv2d(x.permute(0, 3, 1, 2), weight, bias, stride, padding, groups=groups).permute(0, 2, 3, 1)
