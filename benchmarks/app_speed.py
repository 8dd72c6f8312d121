"""How long a visitor waits in the first tab, in Chromium: `python -m benchmarks.app_speed`.

Each run has a new server, and a visitor who reads the page for a while first. Times are by the clock, so the machine
must be idle. Nothing plays meanwhile, since with no graphics card that takes a core. With `--earlier`, another checkout
of fourd runs beside this one.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import tyro
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.table import print_table
from tests.programs import PATIENCE, ROOT, serving

READING_SECONDS = 5
COLUMNS = ("First mesh", "A character to download", "Everything", "A new window", "The first window again")


def measure(browser: Browser, checkout: Path, example: str) -> list[float]:
    """`COLUMNS`, in seconds: three from the press of "Make it 4D", and two from a move of the slider."""
    with (
        serving([sys.executable, "app.py"], cwd=checkout) as served,
        browser.new_context(reduced_motion="reduce") as visit,
    ):
        page = visit.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(served.address)
        page.locator("#subject .example .stage").wait_for()
        page.wait_for_timeout(READING_SECONDS * 1000)
        page.get_by_role("button", name=example, exact=True).click()
        page.get_by_text("The subject was found").wait_for()
        page.get_by_role("button", name="Make it 4D").click()
        start, seconds = time.perf_counter(), []
        for condition in (
            "/draft|mesh/i.test(find('subject', '.stack figure:last-of-type b').textContent)",
            "!find('asset', '.stack').hidden",
            "find('video_status', '#job').hidden",
        ):
            _wait_until(page, condition)
            seconds.append(time.perf_counter() - start)
        for key, window in (("ArrowLeft", 3), ("ArrowRight", 5)):
            start = time.perf_counter()
            page.get_by_role("slider", name="Window").press(key)
            _wait_until(page, f"find('comparison', '.panes').textContent.includes('window of {window}')")
            seconds.append(time.perf_counter() - start)
    return seconds


def _wait_until(page: Page, condition: str) -> None:
    """`find(widget, selector)` is an element of a widget."""
    widgets = {name: page.locator(f"#{name} .stack").element_handle() for name in ("subject", "asset", "comparison")}
    widgets["video_status"] = page.locator(".status-bar").first.element_handle()
    find = "const find = (name, selector) => widgets[name].getRootNode().querySelector(selector);"
    page.wait_for_function(f"widgets => {{ {find} return {condition}; }}", arg=widgets, polling=50)


def main(example: str = "Horse", earlier: Path | None = None, repeats: int = 3) -> None:
    """Each figure is the median of the `repeats`."""
    checkouts = ({"Earlier": earlier} if earlier else {}) | {"Now": ROOT}
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=executable, args=["--enable-unsafe-swiftshader"])
        runs = [[measure(browser, checkout, example) for checkout in checkouts.values()] for _ in range(repeats)]
    rows = [[name, *seconds] for name, seconds in zip(checkouts, np.median(runs, axis=0), strict=True)]
    print_table(["Version", *COLUMNS], rows, digits=1)


if __name__ == "__main__":
    tyro.cli(main)
