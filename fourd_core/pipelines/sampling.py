"""From the settings and the adapters to how the backbone is sampled."""

from dataclasses import replace
from typing import Any

from fourd_core.settings import GenerateSettings
from fourd_core.swit.adapter import Adapter, check_compatible, read_adapter
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.swit.window import AttentionWindow


def choose_sampling(backbone: Backbone[Any], settings: GenerateSettings) -> SamplingConfig:
    """At a window of 1 the temporal adapter and shared noise are off too, which makes it the baseline."""
    windowed, guidance = settings.window > 1, backbone.guidance or 1.0
    sampling = SamplingConfig(
        backbone.steps, settings.seed, AttentionWindow(settings.window), windowed, guidance=guidance
    )
    if windowed and backbone.temporal_adapter:
        sampling = stack_adapter(sampling, backbone.temporal_adapter)
    if settings.adapter is not None:
        adapter = read_adapter(settings.adapter, backbone.name, backbone.digest)
        check_compatible(adapter, backbone.network, settings.adapter)
        sampling = stack_adapter(sampling, adapter)
    if windowed and settings.self_blocks != "auto":
        sampling = replace(sampling, window=replace(sampling.window, self_blocks=settings.self_blocks))
    return replace(sampling, steps=settings.steps or sampling.steps)


def stack_adapter(sampling: SamplingConfig, adapter: Adapter) -> SamplingConfig:
    """Add an adapter, with the windowed blocks and any number of steps that it was trained for."""
    window = replace(adapter.window, frames=sampling.window.frames) if adapter.window.frames > 1 else sampling.window
    return replace(
        sampling, adapters=(*sampling.adapters, adapter), window=window, steps=adapter.steps or sampling.steps
    )


def baseline_sampling(backbone: Backbone[Any], settings: GenerateSettings) -> SamplingConfig:
    """The same seed and guidance, with no window and no adapter."""
    sampling, kind = choose_sampling(backbone, replace(settings, window=1, adapter=None)), settings.baseline_kind
    return replace(sampling, shared_noise=kind != "per-frame", smooth_latents=kind == "smoothed")
