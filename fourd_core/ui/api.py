"""The two endpoints for programs. They wait in the same queues as the page's jobs, under the same limits."""

from concurrent.futures import wait
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gradio as gr

from fourd_core.actions.recognize import recognize as recognize_file
from fourd_core.formats.json_files import read_json
from fourd_core.formats.output_layout import REPORT
from fourd_core.pipelines.rig import add_rig
from fourd_core.pipelines.trajectory import recover_trajectory
from fourd_core.progress import Progress
from fourd_core.settings import Axes
from fourd_core.ui.actions.few_shot import check_video_length
from fourd_core.ui.actions.state import SHIPPED
from fourd_core.ui.actions.tab import AXES
from fourd_core.ui.clips import Trim
from fourd_core.ui.session import STOPPED, Job, Session
from fourd_core.ui.uploads import check_upload, upload_box
from fourd_core.ui.users import UserRegistry
from fourd_core.ui.zero_gpu import make_meshes

FILES = ("animation.glb", "world.glb", "trajectory.csv")
REPORT_SECONDS = 0.5


def add_endpoints(blocks: gr.Blocks, users: UserRegistry) -> None:
    def run(job: Job, session: Session, file: Path | None, request: gr.Request, bar: gr.Progress) -> Any:
        if not file:
            raise gr.Error("Give a file.", print_exception=False)

        def checked(progress: Progress) -> Any:
            check_upload(file)
            return job(progress)

        future = session.submit(checked)
        while not wait([future], REPORT_SECONDS).done:
            if progress := session.progress:
                users[_token(request)]  # A caller who is waiting is not idle.
                bar(progress[1:], progress[0])
        if future.result() is None:
            raise gr.Error(session.status.text or STOPPED, print_exception=False)
        return future.result()

    def generate(
        clip: Path, start: float, end: float, fps: float, request: gr.Request, bar: gr.Progress = gr.Progress()
    ) -> tuple[Any, ...]:
        """A clip of one moving subject to animation.glb, world.glb, trajectory.csv and the report."""
        session = users[_token(request)].video.session

        def job(progress: Progress) -> tuple[Any, ...]:
            settings, output = Trim(start, end, fps).settings(), session.new_folder("output")
            make_meshes(session.keep(clip), output, settings, progress)
            add_rig(output, progress=progress)
            recover_trajectory(output, progress=progress)
            return *(str(output / name) for name in FILES), read_json(output / REPORT)

        return run(job, session, clip, request, bar)

    def recognize(
        recording: Path, model: str, axes: Axes, request: gr.Request, bar: gr.Progress = gr.Progress()
    ) -> dict[str, Any]:
        """A video, or a point-cloud or depth recording, to its action, as `fourd recognize --json` gives it."""

        def job(progress: Progress) -> dict[str, Any]:
            check_video_length(recording)
            result = recognize_file(recording, model=model, axes=axes, progress=progress)
            return asdict(result) | {"file": recording.name}

        return run(job, users[_token(request)].actions.session, recording, request, bar)

    def leave(request: gr.Request) -> None:
        users.close(_token(request))

    with gr.Group(visible=False):
        trim = [gr.Number(value, label=name) for name, value in asdict(Trim()).items()]
        outputs = [*(gr.File(label=name) for name in FILES), gr.JSON(label="report")]
        gr.Button().click(generate, [upload_box("clip"), *trim], outputs)
        choices = [
            gr.Radio(["auto", *SHIPPED], value="auto", label="model"),
            gr.Radio(AXES, value="y-up", label="axes"),
        ]
        gr.Button().click(recognize, [upload_box("recording"), *choices], gr.JSON(label="action"))
    blocks.unload(leave)


def _token(request: gr.Request) -> str:
    return f"client {request.session_hash}"
