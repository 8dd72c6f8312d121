"""Building the app from its tabs, and serving it."""

import threading
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware

from fourd_core.errors import InputError
from fourd_core.ui.actions.tab import action_tab
from fourd_core.ui.api import add_endpoints
from fourd_core.ui.downloads import WithoutFileNames
from fourd_core.ui.examples import EXAMPLES_FOLDER
from fourd_core.ui.finetuning.tab import finetune_tab
from fourd_core.ui.page import Page
from fourd_core.ui.path.tab import path_tab
from fourd_core.ui.preloading import preload
from fourd_core.ui.queues import MAX_WAITING
from fourd_core.ui.uploads import MAX_UPLOAD
from fourd_core.ui.users import IDLE_MINUTES, SWEEP_SECONDS, UserRegistry
from fourd_core.ui.video.tab import video_tab
from fourd_core.ui.widgets import PLOTLY, static

THEME = gr.themes.Base(
    primary_hue="indigo",
    neutral_hue="slate",
    radius_size="lg",
    font=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],  # The default fonts come over the network.
    font_mono=[gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")],
).set(
    body_background_fill="*neutral_100",
    body_text_color_subdued="*neutral_600",
    body_text_color_subdued_dark="*neutral_300",
    block_label_text_color="*neutral_600",
    block_title_text_color="*neutral_700",
    background_fill_secondary_dark="*neutral_900",
    border_color_primary_dark="*neutral_600",
    button_primary_background_fill="*primary_600",
    button_primary_background_fill_hover="*primary_700",
)
TABS = (
    (
        "video",
        "Video to 4D",
        "Turn a video of one moving subject into a textured 3D character that moves as it does.",
        video_tab,
    ),
    (
        "path",
        "World path",
        "Find where the subject of a video went, and measure its distance, speed and stride.",
        path_tab,
    ),
    (
        "finetuning",
        "Fine-tune",
        "Train the model on one subject for a few minutes, to get better shapes of it in the first tab.",
        finetune_tab,
    ),
    (
        "actions",
        "Actions",
        "Name what a person is doing in a video or a depth recording, or teach it actions of your own.",
        action_tab,
    ),
)


def build(users: UserRegistry) -> gr.Blocks:
    gr.set_static_paths([PLOTLY, EXAMPLES_FOLDER])
    uploads_expiry = SWEEP_SECONDS, 60 * IDLE_MINUTES
    with gr.Blocks(title="fourd", analytics_enabled=False, delete_cache=uploads_expiry, fill_width=True) as blocks:
        gr.HTML(static("header.html"))
        page = Page(users)
        for tab in TABS:
            page.add_tab(*tab)
        page.connect()
        add_endpoints(blocks, users)
    return blocks.queue(max_size=MAX_WAITING)


def launch(host: str | None, port: int | None, share: bool) -> None:
    """Without a `host`, Gradio listens on the loopback address, or where a Space tells it to."""
    # Gradio serves files from its upload folder, the examples and Plotly's script, and nothing else.
    users = UserRegistry(Path(gr.utils.get_upload_folder()))
    blocks = build(users)
    threading.Thread(target=preload).start()
    try:
        blocks.launch(
            server_name=host,
            server_port=port,
            share=share,
            theme=THEME,
            css=static("page.css"),
            js=static("page.js"),
            max_file_size=MAX_UPLOAD,
            footer_links=["api", "settings"],
            ssr_mode=False,
            enable_monitoring=False,
            app_kwargs={"middleware": [Middleware(WithoutFileNames)]},
        )
    except OSError as error:
        raise InputError(f"The app cannot listen there ({str(error).split('.')[0]}): try another --port.") from error
    finally:
        users.close_all()
