import os
import shutil
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from fourd_core.render.shading import alpha_composite
from fourd_core.runtime.hub import DINOV2, SAM2, fetch
from tests.clips import save_video, walk
from tests.programs import PATIENCE, ROOT, serving
from tests.ui.browser import LIST_PICTURES, cancel_everything, says

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-unsafe-swiftshader",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
PIXEL_RATIO = 0.5
"""The layout is the same, with a quarter of the pixels to draw in software."""


@pytest.fixture(scope="session")
def browser(pictures, tmp_path_factory):
    """Its camera shows the walk."""
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if executable is None:
        pytest.skip("needs chromium or google-chrome on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    camera = save_video(tmp_path_factory.mktemp("camera") / "walk.y4m", pictures, "rawvideo")
    flags = [*CHROMIUM_FLAGS, f"--use-file-for-fake-video-capture={camera}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture(scope="session")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="session")
def app(uploads):
    """The app, with its models cached, no GPU and no Hub to reach."""
    fetch(DINOV2), fetch(SAM2)
    variables = {"HF_HUB_OFFLINE": "1", "GRADIO_TEMP_DIR": str(uploads), "CUDA_VISIBLE_DEVICES": ""}
    variables |= {"GRADIO_HEARTBEAT_INTERVAL": "1"}
    with serving([sys.executable, "-m", "tests.ui.small_app"], cwd=ROOT, env=os.environ | variables) as served:
        yield served


@pytest.fixture(scope="session")
def address(app):
    return app.address


@pytest.fixture
def visit(browser, address):
    """Opens the app as a new visitor. It may raise or log no error, and ask no other host for anything."""
    faults, contexts = [], []

    def watch(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            faults.append(request.url)

    def log(message):
        if message.type == "error" and "ERR_INTERNET_DISCONNECTED" not in message.text:
            faults.append(f"{message.text} {message.location['url']}")

    def open_page(width=1280, **options):
        options = {"reduced_motion": "reduce", "device_scale_factor": PIXEL_RATIO} | options
        context = browser.new_context(viewport={"width": width, "height": 900}, **options)
        contexts.append(context)
        context.on("request", watch)
        context.add_init_script(LIST_PICTURES)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", log)
        page.goto(address)
        says(page, "Choose a clip")
        return page

    yield open_page
    for context in contexts:
        for page in context.pages:
            cancel_everything(page)
        context.close()
    assert faults == []


@pytest.fixture
def page(visit):
    return visit()


@pytest.fixture
def hold(uploads):
    """Runs wait before the stages last given, "joints" or "rig", so that a test does not race them."""

    def only(*stages):
        for stage in stages:
            (uploads / f"hold-{stage}").touch()
        for stage in {"joints", "rig"} - set(stages):
            (uploads / f"hold-{stage}").unlink(missing_ok=True)

    yield only
    only()


@pytest.fixture(scope="session")
def pictures():
    return [alpha_composite(picture, np.full(3, 255)) for picture in walk().pictures]


@pytest.fixture
def clip(tmp_path, pictures):
    """Three frames, in a codec that browsers do not play."""
    return save_video(tmp_path / "walk.avi", pictures[:3], "mpeg4")
