"""The backbones that `--backbone` may name."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

from fourd_core.backbones.compact.spec import COMPACT_SPEC
from fourd_core.backbones.spec import BackboneSpec, Job
from fourd_core.backbones.triposg.spec import TRIPOSG_SPEC
from fourd_core.errors import InputError, writing
from fourd_core.messages import naming_settings
from fourd_core.progress import Progress, silent
from fourd_core.runtime.devices import choose_device, gpu_memory
from fourd_core.runtime.hub import check_marker, has_passed_check, local_folder
from fourd_core.settings import GenerateSettings
from fourd_core.swit.backbone import Backbone

log = logging.getLogger(__name__)

BACKBONES = {spec.name: spec for spec in (COMPACT_SPEC, TRIPOSG_SPEC)}
"""`auto` takes the last that has no `obstacle`."""


def backbone_spec(settings: GenerateSettings) -> BackboneSpec:
    """Of the backbone that the settings choose. Nothing is downloaded or loaded."""
    if not isinstance(given := settings.backbone, str | PathLike):
        return _spec_of_object(given)
    if settings.backbone == "auto":
        return BACKBONES[backbone_name(settings)]
    if (folder := _named_folder(settings)) is None:
        return BACKBONES[settings.backbone]
    for spec in BACKBONES.values():
        if spec.is_checkpoint(folder):
            return spec
    raise InputError(
        naming_settings("{backbone} must be auto, {} or a folder of weights, not {}.", ", ".join(BACKBONES), folder)
    )


def backbone_name(job: Job) -> str:
    """The job's own, with `auto` decided."""
    if job.backbone != "auto":
        return job.backbone
    return [name for name, spec in BACKBONES.items() if not obstacle(spec, job)][-1]


def obstacle(spec: BackboneSpec, job: Job) -> str | None:
    """Why `auto` does not take this backbone. It never starts a download, or runs weights that nothing has tried."""
    if (needed := spec.min_gpu_memory * spec.memory_ratio(job)) > gpu_memory(choose_device(job.device)):
        return f"wants a GPU of {needed / 1e9:.0f} GB"
    if spec.download and not has_passed_check(spec.download):
        return f"is chosen once `fourd check` has passed on {spec.download}"
    return None


def announce_backbone(backbone: Backbone[Any], job: Job) -> None:
    """Log the choice and, where `auto` made it, the way to the others."""
    others = [spec for spec in BACKBONES.values() if job.backbone == "auto" and spec.name != backbone.name]
    ways = "".join(f" --backbone {spec.name} {obstacle(spec, job) or 'is ready too'}." for spec in others)
    log.info("Backbone: %s, on %s.%s", backbone.name, backbone.device, ways)


def record_check(settings: GenerateSettings, passed: bool) -> None:
    """Remember for `auto` how the weights that the settings choose did in `fourd check`."""
    if (model := backbone_spec(settings).download) and (folder := _named_folder(settings) or local_folder(model)):
        with writing(marker := check_marker(model, folder)):
            marker.touch() if passed else marker.unlink(missing_ok=True)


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
