"""Linear layers in 8-bit integers, which a processor with VNNI multiplies about three times as fast as floats."""

from functools import cache

import numba
import numpy as np
import torch
from jaxtyping import Float
from llvmlite.binding import get_host_cpu_features
from torch import Tensor

MIN_INPUTS = 192
"""A narrower layer is bound by memory, and gains nothing."""


@cache
def has_vnni() -> bool:
    """Without these instructions, sums of 8-bit products overflow."""
    features = get_host_cpu_features()
    return bool(features.get("avx512vnni") or features.get("avxvnni"))


def is_wide(weight: Tensor) -> bool:
    return weight.ndim == 2 and weight.shape[1] >= MIN_INPUTS


class Int8Linear:
    """Each output channel's weights have their own scale, and each token its own scale and offset, found as it comes.

    So a token's result does not depend on the others, and no calibration data is needed.
    """

    def __init__(self, weight: Float[Tensor, "output input"], bias: Float[Tensor, " output"]) -> None:
        self._scales = weight.abs().amax(dim=1).clamp(min=1e-12) / 127
        integers = (weight / self._scales[:, None]).round()
        self._packed = torch.ops.onednn.qlinear_prepack(integers.to(torch.int8), None)
        self._sums, self._bias = (integers.sum(dim=1) * self._scales).numpy(), bias.numpy()
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Float[Tensor, "*token input"]) -> Float[Tensor, "*token output"]:
        tokens = x.flatten(0, -2).contiguous()
        integers = torch.empty_like(tokens, dtype=torch.uint8)
        lows, highs = tokens.amin(dim=1), tokens.amax(dim=1)  # `aminmax` is several times as slow.
        steps, offsets = _quantise(tokens.numpy(), lows.numpy(), highs.numpy(), integers.numpy())
        products = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, 0, self._packed, self._scales, self._zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        _dequantise(products.numpy(), steps, offsets, self._sums, self._bias)
        return products.view(*x.shape[:-1], -1)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _quantise(
    tokens: np.ndarray, lows: np.ndarray, highs: np.ndarray, integers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fills `integers`, so that a token is its step times them, plus its offset. Zero stays exactly zero."""
    steps = np.maximum(highs - lows, np.float32(1e-12)) / np.float32(254)
    offsets = np.floor(lows / steps) * steps
    for token in range(len(tokens)):
        scale, offset = np.float32(1) / steps[token], offsets[token]
        for channel in range(tokens.shape[1]):
            integers[token, channel] = np.int32((tokens[token, channel] - offset) * scale + np.float32(0.5))
    return steps, offsets


@numba.njit(cache=True, nogil=True, fastmath=True)
def _dequantise(
    products: np.ndarray, steps: np.ndarray, offsets: np.ndarray, sums: np.ndarray, bias: np.ndarray
) -> None:
    for token in range(len(products)):
        row, step, offset = products[token], steps[token], offsets[token]
        for channel in range(len(row)):
            row[channel] = row[channel] * step + offset * sums[channel] + bias[channel]
