"""The backbones that `--backbone` may name."""

from os import PathLike
from pathlib import Path
from typing import Any

from fourd_core.backbones.compact.spec import COMPACT_SPEC
from fourd_core.backbones.spec import BackboneSpec
from fourd_core.backbones.triposg.spec import TRIPOSG_SPEC
from fourd_core.errors import InputError
from fourd_core.messages import naming_settings
from fourd_core.progress import Progress, silent
from fourd_core.runtime.devices import choose_device, gpu_memory
from fourd_core.settings import GenerateSettings
from fourd_core.swit.backbone import Backbone

BACKBONES = {spec.name: spec for spec in (COMPACT_SPEC, TRIPOSG_SPEC)}
"""`auto` takes the last that the GPU has the memory for."""


def backbone_spec(settings: GenerateSettings) -> BackboneSpec:
    """Of the backbone that the settings choose. Nothing is downloaded or loaded."""
    if not isinstance(given := settings.backbone, str | PathLike):
        return _spec_of_object(given)
    if settings.backbone == "auto":
        memory = gpu_memory(choose_device(settings.device))
        return [spec for spec in BACKBONES.values() if spec.min_gpu_memory <= memory][-1]
    if (folder := _named_folder(settings)) is None:
        return BACKBONES[settings.backbone]
    for spec in BACKBONES.values():
        if spec.is_checkpoint(folder):
            return spec
    raise InputError(
        naming_settings("{backbone} must be auto, {} or a folder of weights, not {}.", ", ".join(BACKBONES), folder)
    )


def load_backbone(settings: GenerateSettings, progress: Progress = silent) -> Backbone[Any]:
    return backbone_spec(settings).load(_named_folder(settings), settings, progress)


def cost_warning(settings: GenerateSettings, frames: int) -> str | None:
    """What to say before a slow backbone is run without a GPU."""
    spec, on_cpu = backbone_spec(settings), choose_device(settings.device).type == "cpu"
    return spec.cpu_warning(_named_folder(settings), settings, frames) if on_cpu else None


def ignored_options(settings: GenerateSettings) -> list[str]:
    """The options that were changed from their defaults but that only another backbone reads."""
    own = backbone_spec(settings).options
    others = dict.fromkeys(name for spec in BACKBONES.values() for name in spec.options if name not in own)
    return [name for name in others if getattr(settings, name) != getattr(GenerateSettings, name)]


def _named_folder(settings: GenerateSettings) -> Path | None:
    given = settings.backbone
    return Path(given) if isinstance(given, str | PathLike) and given not in ("auto", *BACKBONES) else None


def _spec_of_object(backbone: Any) -> BackboneSpec:
    if not hasattr(backbone, "encode_images"):
        raise InputError(f"backbone must be a name, a folder or a CustomBackbone, not a {type(backbone).__name__}.")
    return BackboneSpec(name=backbone.name, label=backbone.label, load=lambda folder, settings, progress: backbone)
