"""The page, and the visits that are open on it."""

from collections import defaultdict
from pathlib import Path

import gradio as gr

from fourd_core.ui.action_bench import ActionBench
from fourd_core.ui.action_tab import action_tab
from fourd_core.ui.path_bench import PathBench
from fourd_core.ui.path_tab import path_tab
from fourd_core.ui.tuning_bench import TuningBench
from fourd_core.ui.tuning_tab import tuning_tab
from fourd_core.ui.video_tab import VideoTab
from fourd_core.ui.visit import Visit
from fourd_core.ui.widgets import PLOTLY, static
from fourd_core.ui.workbench import Workbench

MAX_UPLOAD = "500mb"
HOUR = 3600
THEME = gr.themes.Base(
    primary_hue="indigo",
    neutral_hue="slate",
    radius_size="lg",
    font=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],  # The default fonts come over the network.
    font_mono=[gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")],
).set(
    body_background_fill="*neutral_100",
    body_text_color_subdued="*neutral_500",
    button_primary_background_fill="*primary_600",
    button_primary_background_fill_hover="*primary_500",
)


class Benches:
    """One visitor's work, in every tab."""

    def __init__(self) -> None:
        # Gradio serves files from its upload folder, and Plotly's script, and nothing else.
        root = Path(gr.utils.get_upload_folder()) / "visits"
        self.video = Workbench(Visit(root))
        self.path, self.tuning = PathBench(self.video, root), TuningBench(root)
        self.actions = ActionBench(self.video, root)

    def close(self) -> None:
        visits = self.path.visit, self.tuning.visit, self.actions.visit, self.video.visit
        for visit in visits:
            visit.cancel()
        for visit in visits:
            visit.close()


def build() -> gr.Blocks:
    visitors: defaultdict[str, Benches] = defaultdict(Benches)

    def leave(request: gr.Request) -> None:
        if benches := visitors.pop(request.session_hash, None):
            benches.close()

    gr.set_static_paths([PLOTLY])
    with gr.Blocks(title="fourd", analytics_enabled=False, delete_cache=(HOUR, 6 * HOUR), fill_width=True) as page:
        gr.HTML(static("masthead.html"))
        with gr.Tabs() as tabs:
            with gr.Tab("Video to 4D", id="video"):
                first = VideoTab(lambda request: visitors[request.session_hash].video)
            with gr.Tab("World path"):
                path_tab(lambda request: visitors[request.session_hash].path)
            with gr.Tab("Fine-tune"):
                tuning_tab(lambda request: visitors[request.session_hash].tuning, tabs, first.adapter)
            with gr.Tab("Actions"):
                action_tab(lambda request: visitors[request.session_hash].actions)
        page.unload(leave)
    return page


def launch(host: str | None, port: int | None, share: bool) -> None:
    build().launch(
        server_name=host,
        server_port=port,
        share=share,
        theme=THEME,
        css=static("page.css"),
        js=static("page.js"),
        max_file_size=MAX_UPLOAD,
        footer_links=["settings"],
        ssr_mode=False,
    )
