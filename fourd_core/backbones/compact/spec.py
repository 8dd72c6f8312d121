"""How the compact backbone is found, loaded and fine-tuned."""

import logging
from pathlib import Path

from fourd_core.backbones.compact.backbone import CompactBackbone
from fourd_core.backbones.compact.storage import BASE_FILE
from fourd_core.backbones.spec import BackboneSpec, FinetuneDefaults
from fourd_core.formats.migrations import released_network
from fourd_core.formats.weights import read_weights
from fourd_core.progress import Progress
from fourd_core.runtime.devices import choose_device, choose_dtype
from fourd_core.runtime.features import load_dinov2
from fourd_core.runtime.hub import shipped
from fourd_core.settings import GenerateSettings

log = logging.getLogger(__name__)

# A shard is one batch, so that training starts at once, and a new one is rendered about every fourth step. Single
# frames teach a subject's shape faster than clips do, and leave the window to the temporal adapter.
FINETUNE = FinetuneDefaults(
    lora={
        "steps": 800, "learning_rate": 4e-3, "rank": 16, "beta2": 0.98, "warm_up": 10, "falling_share": 0.7,
        "clips": 12, "frames": 1, "hop": 1, "batches": 1, "shards": 1280, "visits_per_shard": 4.25,
        "checkpointing": False, "token_share": 0.4, "pure_noise": 0.75, "pose_jitter": 1.0, "render_truth": True,
        "body_plan_share": 0.6, "joint_weight": 0.05,
    },
    full={
        "learning_rate": 2e-4, "frames": 2, "shards": 640, "visits_per_shard": 5.0, "token_share": 0.35,
        "pose_jitter": 0.3, "body_plan_share": 0.0,
    },
    pseudo_labels={
        "steps": 120, "learning_rate": 1e-3, "clips": 1, "frames": 5, "visits_per_shard": 3.0, "token_share": 1.0,
    },
)  # fmt: skip


def load_compact(folder: Path | None, settings: GenerateSettings, progress: Progress) -> CompactBackbone:
    device = choose_device(settings.device)
    dinov2 = load_dinov2(device, choose_dtype(settings.dtype, device), progress)
    return CompactBackbone(folder or _shipped_weights_for(settings.adapter), dinov2, device)


def _shipped_weights_for(adapter: Path | None) -> Path:
    """Those that `adapter` was trained on, since it fits no others."""
    if folder := adapter and released_network(read_weights(adapter, "adapter").metadata.get("base")):
        log.warning("%s runs on %s, which it was trained on. Train it again for the default weights.", adapter, folder)
    return folder or shipped("weights")


COMPACT_SPEC = BackboneSpec(
    name=CompactBackbone.name,
    label=CompactBackbone.label,
    load=load_compact,
    is_checkpoint=lambda folder: (folder / BASE_FILE).exists(),
    finetune=FINETUNE,
)
