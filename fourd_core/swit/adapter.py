"""Adapters: LoRA weights, or the weight deltas of a full fine-tune. They stack, and never modify the base network."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from fourd_core.errors import InputError, reading
from fourd_core.formats.weights import WeightFile, read_weights, write_weights
from fourd_core.settings import MAX_STEPS
from fourd_core.swit.window import AttentionWindow

N = TypeVar("N", bound=nn.Module)

LoRAWeights = dict[str, tuple[nn.Parameter, nn.Parameter]]
"""For each linear layer's name, the matrices down to the rank and up from it."""


@dataclass(frozen=True)
class Adapter:
    lora: LoRAWeights
    backbone: str
    base: str
    """The digest of the weights that it was trained on."""
    window: AttentionWindow
    """That it was trained with. If that is wider than one frame, sampling windows the same blocks."""
    recipe: dict[str, Any]
    deltas: dict[str, Tensor] = field(default_factory=dict)
    """What a full fine-tune adds to each parameter."""
    steps: int | None = None
    """The sampling steps that it was trained for, where those are not the backbone's."""
    smooth: bool = True
    """Whether the compact backbone smooths the depths that it predicts."""

    def parameters(self) -> list[nn.Parameter]:
        return [factor for pair in self.lora.values() for factor in pair]

    def weights(self) -> WeightFile:
        tensors = {f"{name}.change": change for name, change in self.deltas.items()}
        for name, (down, up) in self.lora.items():
            tensors |= {f"{name}.down": down, f"{name}.up": up}
        metadata = {"backbone": self.backbone, "base": self.base, "window": asdict(self.window), "recipe": self.recipe}
        return WeightFile(tensors, metadata | {"steps": self.steps, "smooth": self.smooth})


class LoRALinear(nn.Module):
    def __init__(self, inner: nn.Module, down: nn.Parameter, up: nn.Parameter) -> None:
        super().__init__()
        self.inner, self.down, self.up = inner, down, up

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x) + x @ self.down.T.to(x) @ self.up.T.to(x)


def init_lora(network: nn.Module, within: str, rank: int, seed: int) -> LoRAWeights:
    """LoRA weights whose product is zero, for every linear layer whose name starts with `within`."""
    generator = torch.Generator().manual_seed(seed)

    def pair(layer: nn.Linear) -> tuple[nn.Parameter, nn.Parameter]:
        down = torch.randn(rank, layer.in_features, generator=generator) / layer.in_features**0.5
        up = torch.zeros(layer.out_features, rank)
        return nn.Parameter(down.to(layer.weight.device)), nn.Parameter(up.to(layer.weight.device))

    layers = {name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Linear)}
    return {name: pair(layer) for name, layer in layers.items() if name.startswith(within)}


def apply_adapters(network: N, adapters: Sequence[Adapter]) -> N:
    """A view of `network` with `adapters` on it. It shares the weights, so low-rank adapters cost no memory."""
    deltas = [change for adapter in adapters for change in adapter.deltas.items()]
    return apply_lora(network, [adapter.lora for adapter in adapters], deltas)


def apply_lora(network: N, stack: Sequence[LoRAWeights], deltas: Sequence[tuple[str, Tensor]] = ()) -> N:
    view = _add_deltas(network, deltas)
    for lora in stack:
        for name, (down, up) in lora.items():
            view.set_submodule(name, LoRALinear(view.get_submodule(name), down, up))
    return view


def merge_adapters(network: N, adapters: Sequence[Adapter]) -> N:
    """The same function with the adapters folded into copies of the weights, which runs faster."""
    products = [(f"{name}.weight", up @ down) for adapter in adapters for name, (down, up) in adapter.lora.items()]
    return _add_deltas(network, [*products, *(change for adapter in adapters for change in adapter.deltas.items())])


def _add_deltas(network: N, deltas: Sequence[tuple[str, Tensor]]) -> N:
    tensors = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    for name, change in deltas:
        own = network.get_parameter(name)
        tensors[id(own)] = nn.Parameter((tensors[id(own)] + change.to(own.device)).to(own.dtype), False)
    return copy.deepcopy(network, tensors)


def write_adapter(path: Path, adapter: Adapter) -> None:
    write_weights(path, "adapter", adapter.weights())


def read_adapter(path: Path, backbone: str, base: str) -> Adapter:
    """The adapter in `path`, which must have been trained on the weights whose digest is `base`."""
    weights = read_weights(path, "adapter")
    metadata, tensors = weights.metadata, {name: nn.Parameter(x, False) for name, x in weights.tensors.items()}
    with reading(path, "an adapter", KeyError, TypeError, ValueError):
        if metadata["backbone"] != backbone:
            raise InputError(f"{path} is an adapter for the {metadata['backbone']} backbone, not for {backbone}.")
        if metadata["base"] != base:
            other = f"other {backbone} weights ({metadata['base']}, not {base})"
            raise InputError(f"{path} was trained on {other}: give their folder as --backbone, or train it again.")
        deltas = {name.removesuffix(".change"): x for name, x in weights.tensors.items() if name.endswith(".change")}
        names = {name.rpartition(".")[0] for name in tensors} - set(deltas)
        lora = {name: (tensors[f"{name}.down"], tensors[f"{name}.up"]) for name in sorted(names)}
        blocks = metadata["window"]["cross_blocks"]
        window = AttentionWindow(**metadata["window"] | {"cross_blocks": None if blocks is None else tuple(blocks)})
        steps = metadata["steps"] and int(metadata["steps"])
        return Adapter(lora, backbone, base, window, dict(metadata["recipe"]), deltas, steps, bool(metadata["smooth"]))


def check_compatible(adapter: Adapter, network: nn.Module, path: Path) -> None:
    """A damaged or edited file may name the right weights and still not fit them."""
    shapes = {name: tuple(parameter.shape) for name, parameter in network.named_parameters()}
    wrong = [name for name, change in adapter.deltas.items() if shapes.get(name) != change.shape]
    for name, (down, up) in adapter.lora.items():
        chained = down.ndim == up.ndim == 2 and len(down) == up.shape[1]
        if not chained or shapes.get(f"{name}.weight") != (len(up), down.shape[1]):
            wrong.append(name)
    wrong += [name for name, tensor in adapter.weights().tensors.items() if not tensor.isfinite().all()]
    if adapter.steps is not None and not 1 <= adapter.steps <= MAX_STEPS:
        wrong.append("steps")
    if wrong:
        raise InputError(f"{path} is damaged: its {wrong[0]} does not fit the {adapter.backbone} backbone.")
