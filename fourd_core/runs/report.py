"""`report.json`. A field that is added to `Report` is written, read back, and part of what `generate` returns."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from fourd_core.errors import InputError, reading
from fourd_core.formats.json_files import read_json
from fourd_core.formats.migrations import migrate_report
from fourd_core.runs.quality import Quality
from fourd_core.runs.summaries import PathSummary, Rig
from fourd_core.settings import GenerateSettings
from fourd_core.skeleton.tracks import Framing

BASELINE_LABELS = {"per-frame": "frame by frame", "shared-noise": "shared noise", "smoothed": "smoothed latents"}


@dataclass(frozen=True)
class WeightDigests:
    backbone: str
    adapters: tuple[str, ...]
    joints: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Report:
    input: str
    """The clip's file name."""
    settings: GenerateSettings
    """With the backbone, the steps and the guidance that were used, and any field of view that the clip records."""
    weights: WeightDigests
    fov_from_metadata: bool
    mask_method: str
    backbone: str
    """Its name, as people read it."""
    baseline: str | None
    """The same for the baseline, where one was made."""
    times: tuple[float, ...]
    frames_without_subject: tuple[int, ...]
    flicker: float | None
    """In the subject frame's units; None for under three frames."""
    baseline_flicker: float | None
    body_plan: str
    """human or quadruped, whose named joints are in `joints.csv`; or generic, which has none."""
    warnings: tuple[str, ...]
    """Those of the rig and the path too."""
    timings: dict[str, float]
    """Seconds for each stage."""
    framing: Framing = "whole"
    """How much of a person is seen. Any other subject counts as whole."""
    quality: Quality | None = None
    """None until the run has been graded."""
    other_subjects: tuple[tuple[int, int], ...] = ()
    """A `point` for each other person or quadruped in the first frame."""
    rig: Rig | None = None
    trajectory: PathSummary | None = None

    def with_baseline(self, flicker: float | None) -> "Report":
        label = f"{self.backbone}, {BASELINE_LABELS[self.settings.baseline_kind]}"
        return replace(self, settings=replace(self.settings, baseline=True), baseline=label, baseline_flicker=flicker)

    def with_rig(self, rig: Rig) -> "Report":
        return replace(self, rig=rig, warnings=self._warnings_after(self.rig, rig))

    def with_trajectory(self, path: PathSummary) -> "Report":
        return replace(self, trajectory=path, warnings=self._warnings_after(self.trajectory, path))

    def _warnings_after(self, old: Rig | PathSummary | None, new: Rig | PathSummary) -> tuple[str, ...]:
        return *(text for text in self.warnings if not (old and text in old.warnings)), *new.warnings


def read_report(path: Path) -> Report:
    with reading(path, "a report", ValueError, LookupError, TypeError, InputError):
        return TypeAdapter(Report).validate_python(migrate_report(read_json(path)))
