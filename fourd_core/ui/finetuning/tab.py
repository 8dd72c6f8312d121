"""The fine-tuning tab's layout, and what each control calls."""

import gradio as gr

from fourd_core.finetuning.examples import EXAMPLES
from fourd_core.ui.clips import Trim
from fourd_core.ui.finetuning.state import DEFAULT_MINUTES, FinetuneTabState
from fourd_core.ui.finetuning.values import before_after_value, other_adapters_value, training_value
from fourd_core.ui.page import UNQUEUED, Tab
from fourd_core.ui.uploads import upload_box

BUDGETS = [(f"{minutes} min", minutes) for minutes in (1, 2, 5, 10)]


def finetune_tab(tab: Tab) -> None:
    with gr.Row(elem_classes="steps"):
        with gr.Column(min_width=300, elem_classes="card"):
            gr.HTML("<h2><b>1</b> Choose a subject</h2>")
            examples = tab.chooser("species", dict.fromkeys(EXAMPLES), lambda state: state.example)
            label = f"Or a 3D model (GLB), or a clip (its first {Trim.end:g} s)"
            upload = upload_box(label, height=120, elem_classes="upload")
            tab.error_line()
        with gr.Column(min_width=300, elem_classes="card"):
            gr.HTML("<h2><b>2</b> Give it some time</h2>")
            info = "It studies the subject from every side for this long. Stop sooner, and it keeps what it has learnt."
            budget = gr.Radio(BUDGETS, value=DEFAULT_MINUTES, label="Time budget", info=info)
            with gr.Row():
                start = gr.Button("Start training", variant="primary", min_width=150)
                stop = gr.Button("Stop and keep", min_width=150)
            tab.error_line()
    with gr.Column(elem_classes="card"):
        gr.HTML("<h2><b>3</b> Watch it learn</h2>")
        tab.widget("training", training_value, "result")
    with gr.Column(elem_classes="card"):
        gr.HTML("<h2><b>4</b> Compare, on frames that it was not trained on</h2>")
        tab.error_line()
        result = tab.widget("before_after", before_after_value, "player", "result", "glb", "renderer", "comparison")
        tab.widget("other_adapters", other_adapters_value)

    tab.on_event(examples.select, lambda state, event: state.open_example(list(EXAMPLES)[event.index]))
    tab.on_upload(upload, FinetuneTabState.open)
    tab.on(budget.input, FinetuneTabState.set_budget, [budget])
    tab.on(start.click, FinetuneTabState.start, [budget])
    tab.on(stop.click, FinetuneTabState.stop_and_keep)
    sent = tab.on(result.submit, FinetuneTabState.send_to_first_tab)
    sent.then(lambda: gr.Tabs(selected="video"), None, tab.page.tabs, **UNQUEUED)
    tab.restore([budget], lambda state: [state.minutes])
