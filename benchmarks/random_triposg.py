"""TripoSG with random weights, which cost what the real ones do."""

from dataclasses import replace

import torch
from transformers import Dinov2Config, Dinov2Model

from fourd_core.backbones.triposg.checkpoint import TripoSGCheckpoint
from fourd_core.backbones.triposg.dit import Dit, DitConfig
from fourd_core.backbones.triposg.preprocessing import ImagePreprocessor
from fourd_core.backbones.triposg.vae import Vae, VaeConfig
from fourd_core.runtime.features import IMAGENET_MEAN, IMAGENET_STD


def random_checkpoint(device: torch.device, dtype: torch.dtype, narrowing: int = 1) -> TripoSGCheckpoint:
    """Every layer of the official checkpoint, with its widths divided by `narrowing`, a power of two up to 64."""
    features = 1024 // narrowing
    dit = DitConfig(2048 // narrowing, max(16 // narrowing, 1), cross_attention_dim=features)
    vae = replace(
        VaeConfig(), width_encoder=512 // narrowing, width_decoder=features, num_attention_heads=max(8 // narrowing, 1)
    )
    encoder = Dinov2Config(
        hidden_size=features, num_hidden_layers=24, num_attention_heads=dit.num_attention_heads, image_size=518
    )
    with device:
        dit_model, vae_model, encoder_model = Dit(dit), Vae(vae), Dinov2Model(encoder)
    for model in (dit_model, vae_model, encoder_model):
        model.to(dtype).eval().requires_grad_(False)
    return TripoSGCheckpoint(
        dit_model, vae_model, encoder_model, ImagePreprocessor(256, 224, IMAGENET_MEAN, IMAGENET_STD), 1, "random"
    )
