"""Choosing where, and in what precision, the models run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fourd_core.errors import InputError
from fourd_core.messages import naming_settings
from fourd_core.runtime.int8 import has_vnni


def on_zero_gpu() -> bool:
    """On ZeroGPU `torch.cuda.is_available()` is true, but CUDA works only inside a `spaces.GPU` call."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if not on_zero_gpu() and torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(naming_settings("{device} {} is not available on this machine; try cpu.", name)) from error


def gpu_memory(device: torch.device) -> int:
    """In bytes; 0 for anything but a CUDA GPU."""
    return torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where there is hardware for it. Elsewhere that is slower than float32."""
    if name != "auto":
        return getattr(torch, name)
    fast = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if fast else torch.float32


def wants_int8(name: str, device: torch.device) -> bool:
    """Whether `auto` meets a CPU that has VNNI and no bfloat16."""
    return (name, device.type, choose_dtype(name, device)) == ("auto", "cpu", torch.float32) and has_vnni()


@contextmanager
def one_torch_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def explain_out_of_memory(*advice: str) -> Iterator[None]:
    """Any `advice` comes before that which holds for every job."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        advice += ("lower {window} to 3", "lower {tokens} to 1024", "set {backbone} to compact")
        message = naming_settings("The GPU ran out of memory, and finished stages are kept.", advice=advice)
        raise InputError(message) from error
