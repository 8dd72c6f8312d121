"""What a visitor sees before pressing anything."""

import json

import pytest
from playwright.sync_api import expect

from fourd_core.ui.example_recipes import RECIPES
from fourd_core.ui.examples import EXAMPLES_FOLDER, MANIFEST
from tests.ui.browser import assert_accessible, assert_fits_a_phone, open_tab

TABS = {"video": "Video to 4D", "path": "World path", "finetuning": "Fine-tune", "actions": "Actions"}
DISTINCT_COLOURS = """canvas => {
    const copy = new OffscreenCanvas(64, 64).getContext("2d");
    copy.drawImage(canvas, 0, 0, 64, 64);
    return new Set(new Uint32Array(copy.getImageData(0, 0, 64, 64).data.buffer)).size > 100;
}"""


@pytest.mark.parametrize("tab", RECIPES)
def test_the_example_was_made_with_the_shipped_weights(tab):
    recorded = json.loads((EXAMPLES_FOLDER / tab / MANIFEST).read_text(encoding="utf-8"))["weights"]
    assert recorded == RECIPES[tab].digests(), f"Run `python -m fourd_core.ui.make_examples {tab}`."


@pytest.mark.slow
def test_every_tab_opens_on_a_labelled_example_that_is_accessible_and_fits_a_phone(visit):
    page = visit(has_touch=True)
    character = page.locator("#subject .stage")
    page.wait_for_function(DISTINCT_COLOURS, arg=character.element_handle())
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        expect(character).to_be_in_viewport(ratio=0.99)

    for label in TABS.values():
        open_tab(page, label)
        expect(page.locator(".example:visible .origin").first).to_contain_text("An example, made earlier")
        expect(page.locator("[aria-busy=true]:visible")).to_have_count(0)
        assert_fits_a_phone(page)
        assert_accessible(page)

    touch = page.context.new_cdp_session(page)
    for plot in ("#cloud", "#confidence"):
        page.locator(plot).evaluate("plot => plot.scrollIntoView({ block: 'center' })")
        before = page.evaluate("scrollY")
        for kind, y in (("Start", 400), ("Move", 440), ("Move", 520), ("End", None)):
            points = [{"x": 180, "y": y}] if y else []
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.wait_for_function("before => scrollY < before", arg=before)
