"""Flow sampling, as an iterator from conditions to clean latents."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from fourd_core.swit.adapter import Adapter, adapted
from fourd_core.swit.attention import Heads, attend_across
from fourd_core.swit.backbone import Attention, Backbone, C, Latents, Network, Sigmas
from fourd_core.swit.stream import Stage, each, run
from fourd_core.swit.window import Window

SMOOTHING_WEIGHTS = (1.0, 4.0, 6.0, 4.0, 1.0)


@dataclass(frozen=True)
class Sampling:
    """The defaults are the per-frame baseline."""

    steps: int
    seed: int = 0
    window: Window = Window(1)
    shared_noise: bool = False
    smooth_latents: bool = False
    adapters: tuple[Adapter, ...] = ()


def noise(backbone: Backbone[C], condition: C, seed: int, frame: int) -> Latents:
    """From the seed and the frame's number alone, so that it does not matter what was sampled before."""
    everywhere = np.random.default_rng([seed, frame]).standard_normal(backbone.latent_shape, np.float32)
    return torch.from_numpy(everywhere).to(backbone.device)[backbone.places(condition)][None, None]


@dataclass(frozen=True)
class _Frame:
    latents: Latents
    condition: Any
    state: Any = None
    """The network's, part of the way through a step."""


@torch.no_grad()
def sample(
    backbone: Backbone[C], conditions: Iterable[C], sampling: Sampling, stepped: Callable[[], None] = lambda: None
) -> Iterator[tuple[Latents, C]]:
    """Each frame's clean latents beside its condition, in memory that does not grow with the clip.

    The result is what Euler steps of `Network.forward` give on the whole clip at once. `stepped` is called whenever
    a frame finishes a step.
    """
    network = adapted(backbone.network, sampling.adapters)
    stages: list[Stage[_Frame, Any]] = []
    for sigma, following in pairwise(backbone.sigmas(sampling.steps)):
        sigmas = torch.tensor([sigma], device=backbone.device)
        stages.append(each(partial(_embed, network, sigmas)))
        stages += [_attention(layer, sampling.window) for layer in network.attentions()]
        stages.append(each(partial(_step, network, sigma - following, stepped)))
    if sampling.smooth_latents:
        stages.append(Stage(len(SMOOTHING_WEIGHTS) // 2, lambda frame: frame, partial(_smoothed, backbone)))
    frames = (
        _Frame(noise(backbone, condition, sampling.seed, 0 if sampling.shared_noise else index), condition)
        for index, condition in enumerate(conditions)
    )
    for frame in run(stages, frames):
        yield frame.latents, frame.condition


def _embed(network: Network[Any, Any], sigmas: Sigmas, frame: _Frame) -> _Frame:
    return replace(frame, state=network.embed(frame.latents, sigmas, frame.condition))


def _attention(layer: Attention[Any], window: Window) -> Stage[_Frame, tuple[_Frame, Heads]]:
    def attend(held: Sequence[tuple[_Frame, Heads]], centre: int) -> _Frame:
        frame = held[centre][0]
        return replace(frame, state=layer.merge(frame.state, attend_across([heads for _, heads in held], centre)))

    return Stage(window.reach(layer.kind, layer.block), lambda frame: (frame, layer.project(frame.state)), attend)


def _step(network: Network[Any, Any], size: float, stepped: Callable[[], None], frame: _Frame) -> _Frame:
    stepped()
    return _Frame(frame.latents + size * network.velocity(frame.state), frame.condition)


def _smoothed(backbone: Backbone[Any], held: Sequence[_Frame], centre: int) -> _Frame:
    """Average each token with those at its place in nearby frames."""
    total, weight = torch.zeros(2, *backbone.latent_shape, device=backbone.device)
    for share, frame in zip(SMOOTHING_WEIGHTS[len(SMOOTHING_WEIGHTS) // 2 - centre :], held, strict=False):
        total[backbone.places(frame.condition)] += share * frame.latents[0, 0]
        weight[backbone.places(frame.condition)] += share
    condition = held[centre].condition
    return _Frame((total / weight)[backbone.places(condition)][None, None], condition)
