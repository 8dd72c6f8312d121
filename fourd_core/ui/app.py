"""The page, and the visits that are open on it."""

from pathlib import Path

import gradio as gr

from fourd_core.ui.path_bench import PathBench
from fourd_core.ui.path_tab import path_tab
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


def build() -> gr.Blocks:
    benches: dict[str, PathBench] = {}

    def bench_of(request: gr.Request) -> PathBench:
        # Gradio serves files from its upload folder, and Plotly's script, and nothing else.
        root = Path(gr.utils.get_upload_folder()) / "visits"
        return benches.setdefault(request.session_hash, PathBench(Workbench(Visit(root)), root))

    def leave(request: gr.Request) -> None:
        if bench := benches.pop(request.session_hash, None):
            bench.first_tab.visit.cancel()
            bench.visit.close()
            bench.first_tab.visit.close()

    gr.set_static_paths([PLOTLY])
    with gr.Blocks(title="fourd", analytics_enabled=False, delete_cache=(HOUR, 6 * HOUR), fill_width=True) as page:
        gr.HTML(static("masthead.html"))
        with gr.Tab("Video to 4D"):
            VideoTab(lambda request: bench_of(request).first_tab)
        with gr.Tab("World path"):
            path_tab(bench_of)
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
