"""The JSON values that the path tab's widgets show."""

from collections.abc import Iterator
from typing import Any

from fourd_core.pipelines.trajectory import Trajectory
from fourd_core.ui.path.state import PathTabState
from fourd_core.ui.verdict import verdict_value
from fourd_core.ui.widgets import PLOTLY, file_url

FOV_SOURCES = {"metadata": "from the file"}
UNMEASURED = "too small or uncertain to measure"


def path_value(state: PathTabState) -> dict[str, Any] | None:
    if (result := state.result) is None:
        return None
    path = result.trajectory
    facts = [
        f"Field of view {path.fov:.0f}°, {FOV_SOURCES.get(path.fov_source, path.fov_source)}.",
        "Ground found." if path.ground_source == "fitted" else "Camera assumed level.",
        "Travel from the feet alone." if path.travel_source == "feet" else "Camera tracked." * bool(path.camera_moves),
    ]
    if result.inputs.height:
        basis = f"Every length rests on a height of {path.height:.3g} m."
    else:
        basis = "Lengths are in the subject's own heights. Give its height above for metres."
    return {
        "origin": str(result.inputs),
        "name": result.inputs.clip.path.stem,
        "outdated": result.inputs != state.inputs,
        "times": path.times,
        "pictures": [file_url(picture) for picture in result.pictures],
        "folder": file_url(result.folder),
        "plotly": file_url(PLOTLY),
        "verdict": verdict_value(result.report),
        "measurements": list(_measurements(path, result.inputs.unit)),
        "noStride": path.no_stride_reason,
        "basis": f"{basis} The errors are estimated for this clip. This is no medical instrument.",
        "unit": result.inputs.unit,
        "facts": " ".join(facts),
        "warnings": path.warnings,
    }


def _measurements(path: Trajectory, unit: str) -> Iterator[dict[str, str]]:
    units = {"distance": unit, "mean_speed": f"{unit}/s", "top_speed": f"{unit}/s", "stride_length": unit}
    for name, label in (units | {"cadence": "steps/min"}).items():
        tile = {"name": name.replace("_", " ").capitalize(), "number": "–", "unit": "", "error": UNMEASURED}
        if path.is_measured(name):
            value, error = getattr(path, name), f"± {max(path.typical_errors[name], 1):.0f}%"
            yield tile | {"number": f"{value:.2f}" if name in units else f"{value:.0f}", "unit": label, "error": error}
        elif getattr(path, name) is not None:
            yield tile
