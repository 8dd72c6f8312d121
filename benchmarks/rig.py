"""The rigged asset against the meshes that it is made from, on the test characters: `python -m benchmarks.rig`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import product
from typing import Literal

import numpy as np
import tyro

from benchmarks.experiments import VIEWS, Experiment
from benchmarks.table import print_table
from fourd_core import RigSettings
from fourd_core.benchmarking.clips import chosen_clips
from fourd_core.finetuning.validation import ValidationClip
from fourd_core.formats.characters import list_characters
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.mesh import Mesh
from fourd_core.metrics.alignment import fit_alignment, sample_surfaces
from fourd_core.metrics.motion import motion_scores
from fourd_core.metrics.sequences import chamfer
from fourd_core.pipelines.joints import choose_joints, find_joints, joint_estimator
from fourd_core.pipelines.rig import observed_clip
from fourd_core.progress import silent
from fourd_core.rigging.choice import choose_rig
from fourd_core.rigging.generic.rig import generic_rig
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runtime.hub import data_folder

POINTS, QUERIES = 10_000, 1000
ROWS = PER_FRAME, GENERIC, RIG = "Per-frame meshes", "Generic rig", "The rig"


@dataclass(frozen=True)
class Options:
    split: Literal["test", "validation"] = "test"
    """Choose settings on validation; test is only for the reported figure."""
    backbone: str = "compact"
    clips: int = 1


def distances(meshes: Sequence[Mesh], truth: Sequence[Mesh]) -> list[float]:
    """CD, CD-3D, CD-4D and CD-M, as `evaluate` gives them. The last is NaN for meshes that share no faces."""
    samples = sample_surfaces(meshes, POINTS, seed=0), sample_surfaces(truth, POINTS, seed=1)
    both = fit_alignment(*samples, "clip")
    cd = np.mean([*map(chamfer, *(move(each.points) for move, each in zip(both, samples, strict=True)))])
    motion = motion_scores(meshes, truth, QUERIES)
    return [float(cd), *(np.nan if value is None else value for value in astuple(motion))]


def score_clip(clip: ValidationClip, meshes: PlacedMeshes) -> tuple[list[list[float]], list[float]]:
    """The distances of each of `ROWS`, and how the rig that `generate` would make fits the frames."""
    estimator = joint_estimator(clip.backbone, clip.settings, silent)
    raw = find_joints(clip.folder, clip.frames, clip.masks, clip.backbone, estimator, clip.settings, silent).read()
    tracks, _ = choose_joints(raw, clip.frames, clip.masks, meshes, clip.settings)
    observed = observed_clip(clip.frames, clip.masks, meshes, clip.settings.fov)
    rig = choose_rig(observed, tracks, RigSettings(texture_size=512), silent)
    generic = chosen = distances(list(rig.asset.poses()), clip.true_meshes)
    if rig.asset.plan:
        asset, _ = generic_rig(observed, RigSettings(texture_size=128), silent)
        generic = distances(list(asset.poses()), clip.true_meshes)
    psnr = float(np.mean([quality.psnr for quality in rig.qualities]))
    fit = [100.0 * bool(rig.asset.plan), rig.mean_iou, psnr, 100 * rig.lost.mean()]
    return [distances(list(meshes), clip.true_meshes), generic, chosen], fit


def main(options: Options) -> None:
    experiment, scores, fits = Experiment(options.split, options.backbone), defaultdict(list), defaultdict(list)
    subjects = [entry.path for entry in list_characters(data_folder()) if entry.split == options.split]
    for path in subjects:
        character = read_character(path)
        for animation, azimuth in product(chosen_clips(character, options.clips), VIEWS.values()):
            with experiment.validation(character, animation, azimuth) as clip:
                rows, fit = score_clip(clip, clip.meshes(experiment.sampling()))
            for group in ("All", path.stem):
                scores[group].append(rows)
                fits[group].append(fit)

    means = {group: dict(zip(ROWS, np.mean(rows, axis=0), strict=True)) for group, rows in scores.items()}
    print_table(["Sequence", "CD", "CD-3D", "CD-4D", "CD-M"], [[row, *means["All"][row]] for row in ROWS])
    header = ["Character", "CD", "Generic", "CD-M", "Generic", "Named (%)", "IoU", "PSNR (dB)", "Flagged (%)"]
    table = []
    for group in (*(path.stem for path in subjects), "All"):
        mean, (named, iou, psnr, lost) = means[group], np.mean(fits[group], axis=0)
        pairs = (mean[row][column] for column in (0, -1) for row in (RIG, GENERIC))
        table.append([group, *pairs, round(named), iou, f"{psnr:.1f}", f"{lost:.1f}"])
    print_table(header, table, digits=3)


if __name__ == "__main__":
    main(tyro.cli(Options))
