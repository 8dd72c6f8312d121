"""Window attention against dense attention under a band mask: `python -m benchmarks.attention`."""

import timeit
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
import tyro
from einops import rearrange

from benchmarks.table import print_table
from fourd_core.runtime.devices import choose_device
from fourd_core.swit.attention import QKV, Queries, apply_temporal_rope, window_attention
from fourd_core.swit.kv_cache import KVCache

RADIUS = 2
LONGEST_DENSE = 48


def dense(qkv: QKV, band: torch.Tensor) -> Queries:
    def with_rope(x: Queries) -> Queries:
        return torch.stack([apply_temporal_rope(frame, time) for time, frame in enumerate(x.unbind(1))], dim=1)

    joined = [
        rearrange(x, "c f h t d -> c h (f t) d") for x in (with_rope(qkv.queries), with_rope(qkv.keys), qkv.values)
    ]
    attended = F.scaled_dot_product_attention(joined[0], joined[1], joined[2], band)
    return rearrange(attended, "c h (f t) d -> c f h t d", f=qkv.keys.shape[1])


def streamed(qkv: QKV) -> Queries:
    cache, frames, results = KVCache(RADIUS), qkv.keys.shape[1], []
    for time in range(frames + RADIUS):
        if time < frames:
            cache.add(time, qkv.keys[:, time, None], qkv.values[:, time, None])
        if time >= RADIUS:
            results.append(cache.attend(time - RADIUS, qkv.queries[:, time - RADIUS, None]))
    return torch.cat(results, dim=1)


def milliseconds(method: Callable[[], Queries]) -> float:
    """The best of three. Reading a value waits for a GPU to finish."""
    return 1000 * min(timeit.repeat(lambda: method()[0, 0, 0, 0, 0].item(), number=1, repeat=3))


def main(tokens: int = 256, heads: int = 2, channels: int = 128, device: str = "auto") -> None:
    torch_device, rows = choose_device(device), []
    for frames in (12, 24, 48, 96, 192):
        shape, dtype = (
            (3, 1, frames, heads, tokens, channels),
            torch.float16 if torch_device.type == "cuda" else torch.float32,
        )
        inputs = QKV(*torch.randn(shape, device=torch_device, dtype=dtype))
        ours = [milliseconds(partial(streamed, inputs)), milliseconds(partial(window_attention, inputs, RADIUS))]
        others: list[object] = ["", ""]
        if frames <= LONGEST_DENSE:
            times = torch.arange(frames, device=torch_device, dtype=torch.int8).repeat_interleave(tokens)
            band = torch.zeros((), device=torch_device, dtype=dtype).where(
                (times[:, None] - times).abs() <= RADIUS, -torch.inf
            )
            torch.testing.assert_close(streamed(inputs), dense(inputs, band), atol=5e-3, rtol=0)
            slow = milliseconds(partial(dense, inputs, band))
            others = [slow, slow / ours[0]]
        rows.append([frames, *ours, ours[0] / frames, *others])
    header = ["Frames", "Streamed (ms)", "All at once (ms)", "Streamed, a frame (ms)", "Dense (ms)", "Dense ÷ streamed"]
    print_table(header, rows, digits=1)


if __name__ == "__main__":
    tyro.cli(main)
