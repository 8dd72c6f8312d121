import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from fourd_core.hub import DINOV2, SAM2, data_folder, fetch
from fourd_core.render.shading import over
from tests.clips import save_video, walk

PATIENCE = 300
"""Seconds."""
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--enable-unsafe-swiftshader",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


@pytest.fixture(scope="session")
def browser():
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if executable is None:
        pytest.skip("needs chromium or google-chrome on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="session")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="session")
def address(browser, uploads):
    """`python app.py`, with its models cached, the tiny checkpoint as TripoSG, no GPU and no Hub to reach."""
    fetch(DINOV2), fetch(SAM2)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, Path(__file__).parents[2] / "app.py", "--port", str(port)]
    variables = {"HF_HUB_OFFLINE": "1", "GRADIO_TEMP_DIR": str(uploads), "CUDA_VISIBLE_DEVICES": ""}
    variables["FOURD_TRIPOSG"] = str(data_folder() / "triposg" / "tiny")
    with subprocess.Popen(command, env=os.environ | variables) as app:
        try:
            for _ in range(PATIENCE):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0 or app.poll() is not None:
                        break
                time.sleep(1)
            yield f"http://127.0.0.1:{port}"
        finally:
            app.kill()


@pytest.fixture
def page(browser, address):
    """The app, which may raise no error and ask no other host for anything."""
    faults = []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context(viewport={"width": 1280, "height": 1300}, reduced_motion="reduce") as context:
        context.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), refuse)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("Choose a clip")
        yield page
    assert faults == []


@pytest.fixture
def clip(tmp_path):
    """Six frames, in a codec that browsers do not play."""
    return save_video(tmp_path / "walk.avi", [over(p, np.full(3, 255)) for p in walk().pictures[:6]], "mpeg4")
