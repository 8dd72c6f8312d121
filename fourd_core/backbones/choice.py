"""What `--backbone` may name."""

from pathlib import Path
from typing import Any

from fourd_core.backbones.compact.backbone import CompactBackbone
from fourd_core.devices import choose_device, choose_dtype
from fourd_core.errors import InputError
from fourd_core.features import load_dinov2
from fourd_core.hub import shipped
from fourd_core.progress import Progress, silent
from fourd_core.settings import GenerateSettings
from fourd_core.swit.backbone import Backbone


def load_backbone(settings: GenerateSettings, progress: Progress = silent) -> Backbone[Any]:
    if settings.backbone == "triposg":
        raise InputError("This release has no TripoSG backbone: use --backbone compact.")
    folder = shipped("weights") if settings.backbone in ("auto", "compact") else Path(settings.backbone)
    if not folder.is_dir():
        raise InputError(f"--backbone must be auto, compact or a folder of weights, not {settings.backbone}.")
    device = choose_device(settings.device)
    return CompactBackbone(folder, load_dinov2(device, choose_dtype(settings.dtype, device), progress), device)
