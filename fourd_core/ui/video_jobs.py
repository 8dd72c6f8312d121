"""What the first tab's controls do. A job yields news whenever the page has something new to show."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fourd_core.backbones.choice import cost_warning
from fourd_core.errors import InputError
from fourd_core.hub import shipped
from fourd_core.progress import Progress
from fourd_core.settings import GenerateSettings
from fourd_core.ui.visit import Cancelled
from fourd_core.ui.workbench import Model, Trim, Workbench

EXAMPLES = ("horse", "dog", "parrot", "person", "alligator")
METHODS = {"alpha": "from its transparency", "backdrop": "against its plain backdrop", "sam": "with SAM 2.1"}


@dataclass(frozen=True)
class News:
    text: str
    problem: bool = False
    trim: Trim | None = None
    """For the sliders, when a new clip is open."""


Job = Callable[..., Iterator[News]]
"""Takes the workbench, the progress callback and its controls' values."""


def examples() -> list[Path]:
    return [shipped("demos") / f"{name}.mp4" for name in EXAMPLES]


def run(job: Job, bench: Workbench, progress: Progress, *values: Any) -> Iterator[News]:
    """What a user can fix becomes news, with files under the names that the user knows."""
    try:
        with bench.visit.job(progress) as checked:
            yield from job(bench, checked, *values)
    except Cancelled:
        yield News("Stopped.")
    except InputError as error:
        text = str(error)
        for file in (bench.source, *values):
            if isinstance(file, str | Path):
                text = text.replace(f"{Path(file).parent}{os.sep}", "")
        yield News(text, problem=True)


def open_file(bench: Workbench, progress: Progress, file: str | Path | None) -> Iterator[News]:
    if file is None:
        yield News("Choose a clip of one moving subject.")
        return
    trim = bench.open(Path(file))
    yield News(f"Reading {Path(file).name}.", trim=trim)
    yield from outline(bench, progress, trim.start, trim.end, trim.fps)


def open_example(bench: Workbench, progress: Progress, index: int) -> Iterator[News]:
    return open_file(bench, progress, examples()[index])


def outline(bench: Workbench, progress: Progress, *sliders: float) -> Iterator[News]:
    trim = Trim(*sliders)
    frames = bench.select(trim, progress)
    yield News("Finding the subject.")
    masks = bench.outline(trim, progress)
    found = f"The subject was found {METHODS[masks.method]} in {len(masks.present)} of {len(frames)} frames."
    yield News(f"{found} Click to correct it, or make it 4D.")


def start_over(bench: Workbench, progress: Progress, *sliders: float) -> Iterator[News]:
    bench.forget_clicks()
    return outline(bench, progress, *sliders)


def apply_clicks(bench: Workbench, progress: Progress) -> Iterator[News]:
    while bench.clicks:
        progress("Reading the click", 0, None)
        bench.click(bench.clicks.popleft(), progress)
    yield News("This frame has changed. Click again, track the change through the clip, or make it 4D.")


def generate(bench: Workbench, progress: Progress, *controls: Any) -> Iterator[News]:
    made = bench.generate(Trim(*controls[3:]), Model(*controls[:3]), progress).generation
    yield News(f"Made {len(made.times)} meshes. Drag to turn them, or move the window to see what it does.")


def change_model(bench: Workbench, progress: Progress, *controls: Any) -> Iterator[News]:
    """A result on show is made again at once, unless that could take long."""
    model, trim = Model(*controls[:3]), Trim(*controls[3:])
    if warning := cost_warning(GenerateSettings(**asdict(model), baseline=True), trim.frames):
        yield News(f"{warning} Make it 4D to go ahead.", problem=True)
    elif bench.result is None or model.backbone != "compact":
        yield News("Make it 4D to see the result.")
    else:
        yield from generate(bench, progress, *controls)
