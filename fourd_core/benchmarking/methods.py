"""The rows of the table: each is a way to make a clip's meshes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from fourd_core.finetuning.validation import ValidationClip
from fourd_core.geometry.mesh import Mesh
from fourd_core.pipelines.sampling import baseline_sampling, choose_sampling
from fourd_core.settings import BaselineKind, GenerateSettings
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig

Method = SamplingConfig | Callable[[ValidationClip], Iterable[Mesh]]

BASELINES: dict[str, BaselineKind] = {
    "Per frame": "per-frame",
    "Shared noise": "shared-noise",
    "Smoothed latents": "smoothed",
}
MODEL = "SWiT-4D"


def paper_methods(backbone: Backbone[Any], settings: GenerateSettings) -> dict[str, Method]:
    """The paper's three baselines and the window, and then the window with the adapter that `settings` may name.

    An adapter that changes how the model is sampled gets a control: the same sampling, with nothing learnt.
    """
    methods: dict[str, Method] = {
        name: baseline_sampling(backbone, replace(settings, baseline_kind=kind)) for name, kind in BASELINES.items()
    }
    methods[MODEL] = base = choose_sampling(backbone, replace(settings, adapter=None))
    if settings.adapter:
        adapted = choose_sampling(backbone, settings)
        if (adapted.steps, adapted.window, adapted.decode_options) != (base.steps, base.window, base.decode_options):
            zeroed = replace(adapted.adapters[-1], lora={}, deltas={})
            methods[f"{MODEL}, adapter zeroed"] = replace(adapted, adapters=(*base.adapters, zeroed))
        methods[f"{MODEL}, adapted"] = adapted
    return methods
