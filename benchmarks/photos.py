"""The network's joints on photographs of people in every pose, and of cats: `python -m benchmarks.photos`.

Each is one frame, with its mask given. The control is the same network on a crop that is not stood upright.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import tyro
from tqdm import tqdm

from benchmarks.table import print_table
from fourd_core import GenerateSettings
from fourd_core.backbones.registry import load_backbone
from fourd_core.formats.images import read_image, read_mask
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop
from fourd_core.joints.estimator import JointEstimate, JointEstimator
from fourd_core.joints.upright import upright_rolls
from fourd_core.metrics.joints import pck
from fourd_core.pipelines.joints import joint_estimator
from fourd_core.progress import silent
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.body_plans import JOINTS, PLAN_NAMES

ATHLETES = ("upright", "back", "folded", "horizontal", "inverted")


@dataclass(frozen=True)
class Options:
    backbone: str = "compact"
    half: Literal["first", "second"] = "second"
    """Alternate photographs. Settings were chosen on the first half."""
    every: int = 1
    """Score only one of that half in this many."""


def scores(label: dict, estimator: JointEstimator) -> list[float]:
    """PCK with the crop stood upright and without, and whether the body plan is right."""
    folder = data_folder() / "photos"
    image = np.asarray(read_image(folder / "images" / f"{label['name']}.jpg").convert("RGB"))
    camera = Camera.from_fov(*image.shape[1::-1])
    mask = read_mask(folder / "masks" / f"{label['name']}.png", camera.width, camera.height)

    @cache
    def read(roll: float) -> tuple[Crop, JointEstimate]:
        crop = estimator.backbone.crop(image, mask, camera, roll)
        return crop, estimator.read(crop)

    def score(roll: float) -> float:
        crop, estimate = read(roll)
        pixels = camera.project(estimate.in_camera_frame(crop)[0][[JOINTS.index(name) for name in label["joints"]]])
        return pck(pixels[None, :, :2], np.array([list(label["joints"].values())]), mask.sum()[None])

    roll = float(upright_rolls(lambda _, roll: read(roll)[1], np.zeros(1))[0])
    plan = PLAN_NAMES[read(roll)[1].plan_probabilities.argmax()]
    return [score(roll), score(0.0), plan == ("quadruped" if label["tag"] == "cat" else "human")]


def main(options: Options) -> None:
    settings = GenerateSettings(backbone=options.backbone, window=1)
    estimator, results = joint_estimator(load_backbone(settings), settings, silent), defaultdict(list)
    labels = map(json.loads, (data_folder() / "photos" / "labels.jsonl").read_bytes().splitlines())
    for label in tqdm(list(labels)[options.half == "second" :: 2 * options.every], disable=None):
        results[label["tag"]].append(scores(label, estimator))
    means = {tag: np.mean(each, axis=0) for tag, each in results.items()}
    rows = [[tag, len(results[tag]), *means[tag]] for tag in (*ATHLETES, *sorted(set(means) - set(ATHLETES)))]
    rows.insert(len(ATHLETES), ["Athletes, mean", "", *np.mean([means[tag] for tag in ATHLETES], axis=0)])
    print_table(["Kind", "Photographs", "PCK", "Not stood upright", "Right body plan"], rows, digits=2)


if __name__ == "__main__":
    main(tyro.cli(Options))
