"""The JSON values that the actions tab's widgets show."""

from dataclasses import asdict
from typing import Any

from fourd_core.ui.actions.few_shot import by_action
from fourd_core.ui.actions.results import RecogniserChoice
from fourd_core.ui.actions.state import ActionTabState
from fourd_core.ui.widgets import PLOTLY, file_url


def actions_value(state: ActionTabState) -> dict[str, Any] | None:
    if (result := state.result) is None:
        return None
    first_tab_changed = result.recording.video_inputs not in (None, state.first_tab.inputs)
    return asdict(result.prediction.verdict) | {
        "origin": result.origin,
        "outdated": first_tab_changed or (result.recording, result.controls) != (state.opened, state.controls),
        "segments": [asdict(segment) for segment in result.prediction.segments],
        "searched": result.prediction.searched,
        "repetitions": result.prediction.repetitions,
        "pictures": list(map(file_url, result.pictures)),
        "folder": file_url(result.folder),
        "plotly": file_url(PLOTLY),
        "warnings": result.notes,
    }


def known_actions_value(state: ActionTabState) -> dict[str, Any]:
    choice, automatic = state.recogniser, state.controls.recogniser == "auto"
    return {
        "description": f"For this recording, {choice.label}. " * automatic + choice.description,
        "actions": choice.actions,
    }


def few_shot_value(state: ActionTabState) -> dict[str, Any]:
    def origin(choice: RecogniserChoice) -> str:
        counts = ", ".join(f"{action} × {len(group)}" for action, group in by_action(choice.examples).items())
        changed = choice.examples and choice.examples != state.support_set
        return f"Taught from {counts or 'synthetic actors'}.{' The recordings have changed since.' if changed else ''}"

    return {
        "actions": [
            {"name": action, "examples": [{"id": each.id, "name": each.file_name} for each in group]}
            for action, group in by_action(state.support_set).items()
        ],
        "recognisers": [
            {"label": choice.label, "url": file_url(choice.path), "origin": origin(choice)}
            for choice in state.recognisers.values()
            if choice.taught
        ],
    }
