"""How the compact backbone is found, loaded and fine-tuned."""

import logging
from pathlib import Path

from fourd_core.backbones.compact.backbone import CompactBackbone
from fourd_core.backbones.compact.storage import BASE_FILE
from fourd_core.backbones.spec import BackboneSpec, FinetuneDefaults
from fourd_core.formats.weights import read_weights
from fourd_core.progress import Progress
from fourd_core.runtime.devices import choose_device, choose_dtype
from fourd_core.runtime.features import load_dinov2
from fourd_core.runtime.hub import shipped
from fourd_core.settings import GenerateSettings

log = logging.getLogger(__name__)

EARLIER_WEIGHTS = {"4544727792b55d81": "compact-1", "7a8730c61b0d34f2": "compact-2"}
"""The folders of earlier releases' weights, by digest. An adapter fits only those that it was trained on."""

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

# A checkpoint's key hashes its recipe, so these values must never change.
EARLIER_FINETUNE = FinetuneDefaults(
    lora={
        "steps": 800, "learning_rate": 4e-3, "rank": 16, "beta2": 0.98, "warm_up": 10, "falling_share": 0.7,
        "clips": 12, "frames": 2, "hop": 1, "batches": 4, "shards": 160, "visits_per_shard": 0.36,
        "shard_exponent": 2.0, "checkpointing": False, "token_share": 0.2, "pure_noise": 1.0, "pose_jitter": 1.0,
        "render_truth": True, "sampling_steps": 1, "sharp": True,
    },
    full={
        "learning_rate": 2e-4, "visits_per_shard": 5.0, "shard_exponent": 1.0, "token_share": 0.35,
        "pose_jitter": 0.3, "sharp": False,
    },
    pseudo_labels={"steps": 120, "learning_rate": 1e-3, "clips": 2, "frames": 5, "token_share": 0.6, "sharp": False},
)  # fmt: skip


def _load(folder: Path | None, settings: GenerateSettings, progress: Progress) -> CompactBackbone:
    device = choose_device(settings.device)
    dinov2 = load_dinov2(device, choose_dtype(settings.dtype, device), progress)
    return CompactBackbone(folder or _shipped_weights_for(settings.adapter), dinov2, device)


def _shipped_weights_for(adapter: Path | None) -> Path:
    earlier = adapter and EARLIER_WEIGHTS.get(str(read_weights(adapter, "adapter").metadata.get("base")))
    if earlier:
        log.warning("%s runs on the earlier weights that it was trained on. Train it again for today's.", adapter)
    return shipped("weights") / (earlier or "")


COMPACT_SPEC = BackboneSpec(
    name=CompactBackbone.name,
    label=CompactBackbone.label,
    load=_load,
    is_checkpoint=lambda folder: (folder / BASE_FILE).exists(),
    earlier_weights={digest: shipped("weights") / name for digest, name in EARLIER_WEIGHTS.items()},
    finetune=FINETUNE,
    earlier_finetunes=(EARLIER_FINETUNE,),
)
