"""The first tab's layout, and what each control calls."""

from dataclasses import astuple
from functools import partial
from typing import Any

import gradio as gr

from fourd_core.backbones.registry import BACKBONES, backbone_spec
from fourd_core.pipelines.mask_editing import Click
from fourd_core.runs.report import BASELINE_LABELS
from fourd_core.settings import GenerateSettings
from fourd_core.ui.clips import EXAMPLES, FPS, TRIM_STEP, example_clip
from fourd_core.ui.controls import Range
from fourd_core.ui.page import Tab
from fourd_core.ui.thumbnails import poster
from fourd_core.ui.uploads import upload_box
from fourd_core.ui.video.assets import EXAMPLE_CHARACTERS
from fourd_core.ui.video.state import OPENING_EXAMPLE, OPENING_TRIM, WINDOW, VideoTabState
from fourd_core.ui.video.values import asset_value, character_value, comparison_value, subject_value

MODELS = [(f"{spec.label}{' (wants a GPU)' if spec.needs_gpu else ''}", name) for name, spec in BACKBONES.items()]
BASELINES = [(label.capitalize(), kind) for kind, label in BASELINE_LABELS.items()]
MODELS_INFO = (
    "The compact model is ours, and runs on a laptop. TripoSG is the large image-to-3D model that the paper uses."
)
BASELINES_INFO = (
    "Each shape starts from random noise. Shared noise gives every frame the same start, and smoothed latents then "
    "averages the shapes' codes over time."
)
SKELETONS = [
    ("Let fourd decide", "auto"),
    ("A person", "human"),
    ("A four-legged animal", "quadruped"),
    ("Something else", "generic"),
]
VIEWER = ("player", "result", "downloads", "glb", "renderer", "comparison")


def video_tab(tab: Tab) -> None:
    with gr.Row(elem_classes="steps"):
        with gr.Column(scale=2, min_width=300, elem_classes="card"):
            trim = _clip_step(tab)
        with gr.Column(scale=4, min_width=300, elem_classes="card", elem_id="subject-card"):
            make, use_adapter = _subject_step(tab)
    with gr.Column(elem_classes="card"):
        model = _comparison_step(tab, use_adapter)
    with gr.Column(elem_classes="card"):
        skeleton = _asset_step(tab)
    with gr.Column(elem_classes="card"):
        _character_step(tab)
    tab.on(make.click, VideoTabState.make, [*trim, *model])
    tab.restore([*trim, *model, skeleton], _control_values)


def _clip_step(tab: Tab) -> list[Any]:
    gr.HTML("<h2><b>1</b> Choose a clip</h2>")
    upload = tab.upload_or_webcam("Video, GIF, image or zip of frames", 132, "clip")
    tab.error_line()
    posters = {name: poster(example_clip(name).path) for name in EXAMPLES}
    examples = tab.chooser("examples", posters, lambda state: state.example)
    with gr.Row(elem_id="trim"):
        times = Range(0, example_clip(OPENING_EXAMPLE).seconds, TRIM_STEP)
        start, end, fps = astuple(OPENING_TRIM)
        trim = [times.slider("Start (s)", start), times.slider("End (s)", end), FPS.slider("Frames a second", fps)]
    tab.on_upload(upload, VideoTabState.open)
    tab.on_event(examples.select, lambda state, event: state.open_example(EXAMPLES[event.index]))
    tab.on([slider.release for slider in trim], VideoTabState.set_trim, trim)
    return trim


def _subject_step(tab: Tab) -> tuple[gr.Button, gr.Checkbox]:
    def click(state: VideoTabState, event: gr.EventData) -> None:
        state.click(Click(int(event.frame), (float(event.x), float(event.y)), event.action))

    with gr.Row(elem_id="subject-heading"):
        gr.HTML("<h2><b>2</b> Check the subject, and make it 4D</h2>")
        make = gr.Button("Make it 4D", variant="primary", size="md", scale=0, min_width=170)
    use_adapter = gr.Checkbox(visible="hidden", elem_id="use-adapter")
    tab.error_line()
    subject = tab.widget("subject", subject_value, "player", "result", "glb", "renderer", "bones", "scene")
    tab.on_event(subject.select, click)
    tab.on(subject.submit, VideoTabState.track)
    tab.on(subject.undo, VideoTabState.undo)
    return make, use_adapter


def _comparison_step(tab: Tab, use_adapter: gr.Checkbox) -> list[Any]:
    with gr.Row(elem_id="controls"):
        gr.HTML("<h2><b>3</b> See what the window does</h2>", scale=0, elem_id="result-heading")
        label = "Window: how many frames the model sees at once"
        window = WINDOW.slider(label, GenerateSettings.window, scale=4)
    with gr.Accordion("Advanced: the model, the baseline and an adapter", open=False), gr.Row(elem_id="choices"):
        chosen = backbone_spec(GenerateSettings()).name
        backbone = gr.Radio(MODELS, value=chosen, label="Model", info=MODELS_INFO, scale=3)
        kind = GenerateSettings.baseline_kind
        baseline = gr.Radio(BASELINES, value=kind, label="Baseline", info=BASELINES_INFO, scale=4)
        with gr.Column(scale=3, min_width=260, elem_id="adapter"):
            adapter = upload_box("Adapter: a file from the Fine-tune tab", height=100)
    tab.error_line()
    tab.widget("comparison", comparison_value, "player", "result", "glb", "renderer", "comparison", "flicker")

    model = [backbone, window, baseline, use_adapter]
    tab.on([backbone.input, window.release, baseline.input, use_adapter.input], VideoTabState.choose_model, model)
    tab.on_upload(adapter, VideoTabState.use_adapter)
    return model


def _asset_step(tab: Tab) -> Any:
    gr.HTML("<h2><b>4</b> Take the asset</h2>")
    info = "This decides its skeleton. Change it if fourd has got it wrong."
    skeleton = gr.Radio(SKELETONS, value="auto", label="What is the subject?", info=info, elem_id="skeleton")
    tab.error_line()
    tab.widget("asset", asset_value, *VIEWER, "bones")
    tab.on(skeleton.input, VideoTabState.choose_skeleton, [skeleton])
    return skeleton


def _character_step(tab: Tab) -> None:
    gr.HTML("<h2><b>5</b> Put it on my character</h2>")
    with gr.Row(elem_id="characters"):
        label = "A person or a quadruped: GLB, VRM"
        upload = upload_box(label, height=76, scale=3, min_width=280)
        for name in EXAMPLE_CHARACTERS:
            button = gr.Button(f"Try our {name}", scale=1, min_width=130)
            tab.on(button.click, partial(VideoTabState.use_character, character=name))
    tab.error_line()
    tab.widget("character", character_value, *VIEWER)
    tab.on_upload(upload, VideoTabState.use_character)


def _control_values(state: VideoTabState) -> list[Any]:
    start, end, fps = astuple(state.trim)
    seconds, model, adapter = state.clip.seconds, state.model, state.adapter
    use_adapter = {"label": f"Use the adapter {adapter.name}", "visible": True} if adapter else {"visible": "hidden"}
    return [
        *(gr.update(value=start, maximum=seconds), gr.update(value=end, maximum=seconds), fps),
        *(model.backbone, model.window, model.baseline_kind, gr.update(value=bool(model.adapter), **use_adapter)),
        state.assets.skeleton,
    ]
