"""How well the subject is found in clips whose true masks are withheld: `python -m benchmarks.masks`.

The click is the point deepest inside the first true mask, as in the interactive-segmentation literature. Two controls
start from the same mask as the run with no click, and differ in how they track it. Times are processor time, with the
models loaded: set OMP_NUM_THREADS=1, so that it does not count idle threads spinning.
"""

import csv
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal
from unittest.mock import patch

import cv2
import numpy as np
import torch
import torch.nn.functional as F
import tyro
from tqdm import tqdm

from benchmarks.table import print_table
from fourd_core.formats.images import IMAGE_SUFFIXES, list_files, read_mask
from fourd_core.geometry.crop import Image, Mask, mask_iou
from fourd_core.masks.components import deepest_point
from fourd_core.masks.sam import Sam
from fourd_core.masks.segmentation import load_models
from fourd_core.masks.tracking_crop import TrackingCrop
from fourd_core.pipelines.stages import find_subject, read_clip
from fourd_core.progress import silent
from fourd_core.runs.output import open_output
from fourd_core.runtime.features import LAYERS, PATCH
from fourd_core.runtime.hub import data_folder
from fourd_core.settings import GenerateSettings

NEIGHBOURS, TEMPERATURE, MEMORY_FRAMES = 5, 0.1, 7
"""Those of DINO's own evaluation on DAVIS."""


def propagate_with_dinov2(sam: Sam, key_image: Image, key_mask: Mask, images: Iterable[Image]) -> Iterator[Mask]:
    """Label propagation in the tracker's crops: a token takes the labels of its nearest ones in earlier frames."""
    dinov2, crop = load_models(GenerateSettings(), silent)[1], TrackingCrop.around(key_mask)

    def resized(picture: np.ndarray, scale: int) -> np.ndarray:
        size = [side // 16 * scale for side in crop.size]
        return cv2.resize(picture[crop.box], size, interpolation=cv2.INTER_AREA)

    def tokens(image: Image) -> torch.Tensor:
        return F.normalize(dinov2.tokens(resized(image, PATCH)[None], (LAYERS,))[0, :, 0], dim=1).cpu()

    key = tokens(key_image), torch.from_numpy(resized(key_mask.astype(np.float32), 1)).flatten()
    recent = deque[tuple[torch.Tensor, torch.Tensor]](maxlen=MEMORY_FRAMES)
    for image in images:
        known, labels = (torch.cat(parts) for parts in zip(key, *recent, strict=True))
        similarities, nearest = ((own := tokens(image)) @ known.T).topk(NEIGHBOURS)
        recent.append((own, ((similarities / TEMPERATURE).softmax(dim=1) * labels[nearest]).sum(dim=1)))
        mask, coarse = np.zeros_like(key_mask), recent[-1][1].view(-1, crop.size[0] // 16).numpy()
        mask[crop.box] = cv2.resize(coarse, mask[crop.box].shape[::-1]) > 0.5
        crop = TrackingCrop.around(mask, crop)
        yield mask


def score(clip: Path, click: bool = False) -> tuple[float, float]:
    """The mean IoU over the frames, and the seconds that finding the masks took."""
    with tempfile.TemporaryDirectory() as scratch, open_output(Path(scratch)) as folder:
        frames = read_clip(folder, clip / "video.mp4", GenerateSettings(), silent)
        truth = [read_mask(file, *frames.size) for file in list_files(clip / "masks", IMAGE_SUFFIXES, "masks")]
        settings, start = GenerateSettings(point=deepest_point(truth[0]) if click else None), time.process_time()
        masks = find_subject(folder, clip, frames, settings, silent)
        seconds, pairs = time.process_time() - start, ((masks.mask(index), mask) for index, mask in enumerate(truth))
        return float(np.mean([mask_iou(a, b) if (a | b).any() else 1 for a, b in pairs])), seconds


def scores(clip: Path, controls: bool) -> list[tuple[float, float]]:
    results = [score(clip)]
    if controls:
        results.append(score(clip, click=True))
        with patch("fourd_core.masks.sam.track_with_skipping", map):
            results.append(score(clip))
        with patch.object(Sam, "propagate", propagate_with_dinov2):
            results.append(score(clip))
    tqdm.write(f"{clip.name}: {np.round(results, 3).tolist()}")
    return results


def main(footage: Literal["real", "rendered"] = "real", controls: bool = True) -> None:
    """Without `controls`, only the default is run: no click."""
    videos = data_folder() / "videos"
    with (videos / "index.csv").open(encoding="utf-8") as file:
        names = [r["name"] for r in csv.DictReader(file) if (r["has_masks"], r["real_or_rendered"]) == ("yes", footage)]
    load_models(GenerateSettings(), silent)
    results = np.array([scores(videos / name, controls) for name in tqdm(names)])
    header = ["Clip", "No click", *["One click", "SAM on every frame", "DINOv2 alone"] * controls]
    rows = [(name, *ious) for name, ious in zip(names, results[..., 0], strict=True)]
    ious, seconds = results.mean(axis=0).T
    print_table(header, [*rows, ("Mean", *ious), ("Mean time (s)", *(f"{each:.1f}" for each in seconds))], digits=3)


if __name__ == "__main__":
    tyro.cli(main)
