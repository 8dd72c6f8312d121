"""The actions tab's layout, and what each control calls."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any, get_args

import gradio as gr

from fourd_core.settings import QuarterTurn
from fourd_core.ui.actions.demos import colour_demos, depth_demos
from fourd_core.ui.actions.few_shot import MAX_NAME
from fourd_core.ui.actions.results import ActionControls
from fourd_core.ui.actions.state import AUTOMATIC, DROPPED, NOISE, SHIPPED, ActionTabState
from fourd_core.ui.actions.values import actions_value, few_shot_value, known_actions_value
from fourd_core.ui.page import Tab
from fourd_core.ui.thumbnails import poster
from fourd_core.ui.uploads import upload_box

AXES = [("Y up", "y-up"), ("Y down (OpenCV)", "y-down"), ("Z up (Blender)", "z-up")]
TURNS = [(f"{degrees}°", degrees) for degrees in get_args(QuarterTurn)]
TAKE_SECONDS, LONG_TAKE_SECONDS = 3, 10
FORMATS = "Or a video, .npy, .npz, .mat, .glb, or a zip of frames"


def action_tab(tab: Tab) -> None:
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            with gr.Column(elem_classes="card"):
                _recording_step(tab)
                tab.error_line()
            with gr.Column(elem_classes="card"):
                _recogniser_step(tab)
                tab.error_line()
        with gr.Column(scale=3, min_width=300, elem_classes="card"):
            gr.HTML("<h2><b>3</b> See what it makes of it</h2>")
            tab.widget("actions", actions_value, "player", "result", "plots", "cloud", "bones", "timeline")
    with gr.Column(elem_classes="card"):
        _teaching_step(tab)
        tab.error_line()


def _recording_step(tab: Tab) -> None:
    gr.HTML("<h2><b>1</b> Wave at the webcam, or choose a recording</h2>")
    tab.on_upload(tab.countdown_or_upload(FORMATS, "recording", (TAKE_SECONDS, LONG_TAKE_SECONDS)), ActionTabState.open)
    _demo_chooser(tab, "colour_demos", "Rendered videos", {name: poster(path) for name, path in colour_demos().items()})
    _demo_chooser(tab, "demos", "Rendered depth recordings", dict.fromkeys(depth_demos()))
    tab.on(gr.Button("Send the first tab's result here", size="md").click, ActionTabState.use_first_tab)


def _demo_chooser(tab: Tab, name: str, title: str, pictures: Mapping[str, str | None]) -> None:
    gr.HTML(f"<b>{title}</b>")
    chooser = tab.chooser(name, pictures, lambda state: state.demo)
    tab.on_event(chooser.select, lambda state, event: state.open_demo(list(pictures)[event.index]))


def _recogniser_step(tab: Tab) -> None:
    gr.HTML("<h2><b>2</b> Choose a recogniser, and make it hard</h2>")
    choices = [AUTOMATIC, *((label, name) for name, label in SHIPPED.items())]
    recogniser = gr.Radio(choices, value=ActionControls.recogniser, label="Recogniser", show_label=False)
    tab.widget("known_actions", known_actions_value)
    with gr.Row():
        noise = NOISE.slider("Noise (% of height)", 0, min_width=200)
        dropped = DROPPED.slider("Points dropped (%)", 0, min_width=200)
    with gr.Accordion("Axes, and a recogniser from a file", open=False):
        axes = gr.Radio(AXES, value=ActionControls.axes, label="Axes of uploaded points")
        rotate = gr.Radio(TURNS, value=ActionControls.rotate, label="Turn", info="For a camera that lay on its side.")
        upload = upload_box("A recogniser (.safetensors)", height=110, elem_id="recogniser", elem_classes="upload")
        tab.on_upload(upload, ActionTabState.open_recogniser)

    controls = [recogniser, noise, dropped, axes, rotate]
    changes = [recogniser.input, noise.release, dropped.release, axes.input, rotate.input]
    tab.on(changes, ActionTabState.set_controls, controls)
    tab.restore(controls, _control_values)


def _teaching_step(tab: Tab) -> None:
    gr.HTML("<h2><b>4</b> Teach it your own actions</h2>")
    with gr.Row():
        info = "Name it, and record it three times or more."
        name = gr.Textbox(label="The action's name", info=info, max_length=MAX_NAME, max_lines=1, min_width=240)
        with gr.Column(min_width=240):
            examples = tab.countdown_or_upload(
                "Or its videos or depth recordings", "support-set", [TAKE_SECONDS], file_count="multiple"
            )
    support_set = tab.widget("few_shot", few_shot_value)
    with gr.Row():
        tab.on(gr.Button("Teach it", variant="primary").click, ActionTabState.teach, [name])
        tab.on(gr.Button("Show me, with synthetic actors").click, ActionTabState.teach_synthetic)
        tab.on(gr.Button("Start over").click, ActionTabState.start_over)
    tab.on_upload(examples, ActionTabState.add_examples, [name])
    tab.on([name.blur, name.submit], ActionTabState.name_examples, [name])
    tab.on_event(support_set.delete, lambda state, event: state.remove_example(event.id))


def _control_values(state: ActionTabState) -> list[Any]:
    recogniser, *others = astuple(state.controls)
    choices = [AUTOMATIC, *((choice.label, name) for name, choice in state.recognisers.items())]
    return [gr.update(value=recogniser, choices=choices), *others]
