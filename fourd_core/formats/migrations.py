"""What a release stored, brought to today's form as it is loaded. No other module knows of the past."""

from pathlib import Path
from typing import Any


def migrate_report(report: dict[str, Any]) -> dict[str, Any]:
    """An output folder's `report.json`. Version 1 may have no joints, no named rig and no measurements of the path."""
    if report["format_version"] == 1:
        report = {"fov_from_metadata": False, "body_plan": "generic"} | report
        report["weights"] = {"joints": ()} | report["weights"]
        settings, rig, path = report["settings"], report["rig"], report["trajectory"]
        if settings["bones"] == 28 or settings.get("skeleton") in ("human", "quadruped"):
            settings["bones"] = None  # The default was written as if it had been given.
        report["rig"] = rig and {"skeleton": "generic", "reason": ""} | rig
        lengths = dict.fromkeys(("height", "distance", "mean_speed", "top_speed"), 0.0)
        gait = {"stride_length": None, "cadence": None, "travel_source": "picture", "typical_errors": {}}
        report["trajectory"] = path and lengths | gait | path
    return report


def migrate_manifest(manifest: dict[str, Any], work: Path) -> dict[str, Any]:
    """The list of the stages in an output folder's `work`. In version 1 the path's stage may have no background."""
    path = manifest["stages"].get("path")
    if manifest["format_version"] == 1 and path and (work / path / "background.safetensors").exists():
        manifest["stages"]["background"] = path
    return manifest
