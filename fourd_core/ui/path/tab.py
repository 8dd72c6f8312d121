"""The path tab's layout, and what each control calls."""

import gradio as gr

from fourd_core.ui.clips import Trim
from fourd_core.ui.page import Tab
from fourd_core.ui.path.state import EXAMPLE, PathTabState
from fourd_core.ui.path.values import path_value
from fourd_core.ui.uploads import upload_box


def path_tab(tab: Tab) -> None:
    with gr.Row(elem_classes="steps"):
        with gr.Column(min_width=300, elem_classes="card"):
            gr.HTML("<h2><b>1</b> Choose a clip in which the subject moves about</h2>")
            with gr.Row():
                reuse = gr.Button("Use the first tab's result", min_width=210)
                example = tab.chooser("path_examples", {EXAMPLE: None}, lambda state: state.example)
            label = f"Or a new clip (its first {Trim.end:g} s)"
            upload = upload_box(label, height=120, elem_classes="upload")
            tab.error_line()
        with gr.Column(min_width=300, elem_classes="card"):
            gr.HTML("<h2><b>2</b> Add what you know</h2>")
            with gr.Row():
                fov = gr.Number(0, label="Vertical field of view (°)", info="0 if unknown. It sets the distances.")
                height = gr.Number(0, label="Subject's height (m)", info="0 if unknown. It gives metres.", step=0.05)
            find = gr.Button("Find the path", variant="primary")
            tab.error_line()
    with gr.Column(elem_classes="card"):
        gr.HTML("<h2><b>3</b> See how far and how fast it went</h2>")
        tab.widget("path", path_value, "player", "result", "plots", "glb", "renderer")

    known = [fov, height]
    tab.on(reuse.click, PathTabState.use_first_tab, known)
    tab.on(example.select, PathTabState.open_example, known)
    tab.on_upload(upload, PathTabState.open, known)
    tab.on([fov.blur, height.blur], PathTabState.set_known, known)
    tab.on([find.click, fov.submit, height.submit], PathTabState.find, known)
    tab.restore(known, lambda state: [state.fov or 0, state.height or 0])
