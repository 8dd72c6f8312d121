"""From the settings and the adapters to how the backbone is sampled."""

import logging
from dataclasses import replace
from typing import Any

from fourd_core.settings import GenerateSettings
from fourd_core.swit.adapter import Adapter, check_compatible, read_adapter
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.swit.window import AttentionWindow

log = logging.getLogger(__name__)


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
    trained = sampling.adapters[-1].window if settings.adapter else sampling.window
    if windowed and trained.frames > 1 and (blocks := trained.self_blocks) != sampling.window.self_blocks:
        log.warning("%s was trained with other windowed blocks: give --self-blocks %s.", settings.adapter, blocks)
    return replace(sampling, steps=settings.steps or sampling.steps)


def stack_adapter(sampling: SamplingConfig, adapter: Adapter) -> SamplingConfig:
    """Add an adapter, with any number of steps and choice of windowed layers that it sets."""
    window = replace(adapter.window, frames=sampling.window.frames) if adapter.sets_window else sampling.window
    return replace(
        sampling, adapters=(*sampling.adapters, adapter), window=window, steps=adapter.steps or sampling.steps
    )


def baseline_sampling(backbone: Backbone[Any], settings: GenerateSettings) -> SamplingConfig:
    """The same seed and guidance, with no window and no adapter."""
    sampling, kind = choose_sampling(backbone, replace(settings, window=1, adapter=None)), settings.baseline_kind
    return replace(sampling, shared_noise=kind != "per-frame", smooth_latents=kind == "smoothed")
