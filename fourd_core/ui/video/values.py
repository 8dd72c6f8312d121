"""The JSON values that the video tab's widgets show."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from fourd_core.ui.verdict import verdict_value
from fourd_core.ui.video.assets import AssetDownloads
from fourd_core.ui.video.live import LiveRun
from fourd_core.ui.video.results import VideoResult, skeleton_note
from fourd_core.ui.video.state import VideoTabState
from fourd_core.ui.widgets import file_url, flicker_note

BASELINE_NOTES = {
    "per-frame": "sees one frame at a time, from new random noise, so it guesses the hidden depth afresh and flickers",
    "shared-noise": "sees one frame at a time. All start from the same random noise, but its guesses still flicker",
    "smoothed": "sees one frame at a time. Its guesses flicker, and are then averaged over five frames",
}


def subject_value(state: VideoTabState) -> dict[str, Any] | None:
    if (editor := state.editor) is None or (trimmed := editor.trimmed) is None:
        return None
    tracked = trimmed.segmentation
    current = tracked is not None and tracked.corrections == editor.corrections
    latest = state.history.live
    live = latest if current and tracked and latest and latest.masks == tracked.masks else None
    meshing = live and state.session.progress and not live.character
    arrivals = list(live.meshes if live and meshing else editor.outlined)
    return {
        "origin": f"{editor.clip.path.name}, {trimmed.trim}",
        "outdated": trimmed.trim != state.trim,
        "times": trimmed.frames.times,
        "size": trimmed.frames.size,
        "pictures": [file_url(picture) for picture in editor.pictures(trimmed)],
        "clicks": len(editor.corrections),
        "untracked": not current,
        "newest": arrivals[-1] if arrivals else None,
        "others": tracked.masks.other_subjects if current and tracked else (),
        "verdict": live and _latest_verdict(state, live),
        "scene": live and _scene_value(live),
        "warnings": trimmed.frames.warnings or editor.clip.warnings,
    }


def comparison_value(state: VideoTabState) -> dict[str, Any] | None:
    if (comparison := state.history.comparison) is None:
        return None
    result = comparison.result
    report, model = comparison.added_to(result.report), result.inputs.model
    window = f"window of {model.window}" if model.window > 1 else "no window"
    label = f"{report.backbone}, {'adapted, ' if model.adapter else ''}{window}"
    compact = "our compact model, not the paper's much larger one (TripoSG),"
    backbone = "TripoSG, the paper's large model," if model.backbone == "triposg" else compact
    return _result_value(state, result) | {
        "baselineNote": f"The baseline is {backbone} with no window: it {BASELINE_NOTES[model.baseline_kind]}.",
        "flicker": comparison.flicker and asdict(comparison.flicker),
        "panes": [
            {"label": label, "file": "flip-book.glb", "note": flicker_note(report.flicker)},
            {
                "label": f"Baseline: {report.baseline}",
                "file": "baseline.glb",
                "note": flicker_note(report.baseline_flicker),
            },
        ],
        "folder": file_url(result.folder),
        "warnings": report.warnings,
    }


def asset_value(state: VideoTabState) -> dict[str, Any] | None:
    if (asset := state.assets.asset) is None:
        return None
    rig = asset.rig
    note = f"{rig.faces:,} triangles, {rig.joints} joints"
    return _downloads_value(state, asset, asset.folder) | {
        "verdict": verdict_value(asset.run.report),
        "reason": rig.reason,
        "facing": asset.facing,
        "panes": [
            {"label": "The asset", "file": "level.glb", "note": note},
            {"label": "Rest pose", "file": "rest.glb", "note": "before it moves", "facing": 0},
        ],
        "warnings": rig.warnings,
    }


def character_value(state: VideoTabState) -> dict[str, Any] | None:
    if (character := state.assets.character) is None:
        return None
    return _downloads_value(state, character.asset, character.folder) | {
        "name": f"{character.asset.result.inputs.clip.path.stem}-{character.source.stem}",
        "facing": 0,
        "panes": [{"label": character.source.name, "file": "preview.glb", "note": "shown on the spot"}],
        "warnings": character.warnings,
    }


def _latest_verdict(state: VideoTabState, live: LiveRun) -> dict[str, Any] | None:
    """The rig's once there is one, and the meshes' before that."""
    if (asset := state.assets.asset) and asset.result.live is live:
        return verdict_value(asset.run.report)
    return verdict_value(result.report) if (result := state.result) and result.live is live else None


def _scene_value(live: LiveRun) -> dict[str, Any]:
    """The furthest that the run has got."""
    value: dict[str, Any] = {"skeleton": live.skeleton and file_url(live.skeleton), "character": None, "meshes": {}}
    if live.character:
        return value | {"label": "The character", "character": file_url(live.character)}
    if meshes := live.meshes:
        label = f"A mesh for each frame: {len(meshes)} of {len(live.masks.present)}"
        return value | {"label": label, "meshes": {str(frame): file_url(path) for frame, path in meshes.items()}}
    return value | ({"label": "A draft, from one frame", "meshes": {"0": file_url(live.draft)}} if live.draft else {})


def _downloads_value(state: VideoTabState, asset: AssetDownloads, folder: Path) -> dict[str, Any]:
    pending = list(asset.pending) if folder == asset.folder else []
    return _result_value(state, asset.result) | {
        "origin": f"{asset.result.inputs}{skeleton_note(asset.skeleton)}",
        "outdated": (asset.result.inputs, asset.skeleton) != (state.inputs, state.assets.skeleton),
        "folder": file_url(folder),
        "files": sorted(file.name for file in folder.glob("[!.]*") if file.name not in pending),
        "pending": pending,
        "loopNote": asset.loop_note,
    }


def _result_value(state: VideoTabState, result: VideoResult) -> dict[str, Any]:
    return {
        "origin": str(result.inputs),
        "name": result.inputs.clip.path.stem,
        "facing": result.live.facing,
        "outdated": result.inputs != state.inputs,
        "times": result.report.times,
        "pictures": [file_url(picture) for picture in result.pictures],
    }
