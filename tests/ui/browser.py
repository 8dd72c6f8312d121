"""What a visitor does, in whichever tab is open."""

import pytest
from playwright.sync_api import expect

from tests.programs import ROOT

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
SPILLING = """all => all
    .filter((each) => !each.closest("[aria-hidden=true], .label-wrap")) // An accordion's arrow sticks out.
    .filter((each) => each.scrollWidth > each.clientWidth + 1 || each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.textContent)"""
LIST_PICTURES = """window.pictures = [];
window.Image = class extends Image { constructor() { super(...arguments); pictures.push(this); } };"""
AUDIT = """async () => {
    const ours = { include: "#masthead, .tabs", exclude: ".upload-container" }; // Gradio names its drop zone itself.
    const found = [], wasDark = document.body.classList.contains("dark");
    for (const dark of [!wasDark, wasDark]) {
        document.body.classList.toggle("dark", dark);
        const runOnly = dark === wasDark ? undefined : ["color-contrast"]; // Nothing else depends on the theme.
        const { violations } = await axe.run(ours, { runOnly, resultTypes: ["violations"], preload: false });
        for (const { id, nodes } of violations.filter(({ impact }) => ["serious", "critical"].includes(impact))) {
            found.push(...nodes.map((node) => `${id}, dark ${dark}: ${node.html} ${node.failureSummary}`));
        }
    }
    return found;
}"""


def status(page):
    return page.locator(".status-bar:visible")


def says(page, text):
    """In the status bar, or in an error line."""
    expect(page.locator(".status-bar:visible, .error:visible").filter(has_text=text)).to_be_visible()


def refuses(page, text, beside):
    """The error is shown in the card whose heading has the words `beside`."""
    card = page.locator(".card:visible", has=page.get_by_role("heading", name=beside))
    expect(card.get_by_role("alert")).to_contain_text(text)


def assert_accessible(page):
    """axe-core finds nothing serious or critical in the open tab, in either theme."""
    if not AXE.exists():
        pytest.skip("needs `npm install --no-save axe-core`")
    if not page.evaluate("'axe' in window"):
        page.add_script_tag(path=AXE)
        page.add_style_tag(content="* { transition: none !important; }")  # A colour on its way has no true contrast.
    assert page.evaluate(AUDIT) == []


def open_advanced(page):
    page.get_by_role("button", name="Advanced").click()


def upload(page, path):
    page.locator(".upload:visible input[type=file]").set_input_files(path)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def answer(page, question, button):
    expect(page.get_by_role("dialog")).to_contain_text(question)
    press(page, button)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")


def type_into(page, name, value):
    box = page.get_by_role("spinbutton", name=name)
    box.fill(value)
    box.blur()


def download(page, text, name):
    """The file, which the browser must save under `name`."""
    with page.expect_download() as started:
        page.get_by_text(text).click()
    assert started.value.suggested_filename == name
    return started.value.path()


def changed(page, widget, action):
    """Which of a widget's canvases `action` redraws, once the frames' pictures have arrived."""
    page.wait_for_function("pictures.every((picture) => picture.complete)")
    canvases, read = page.locator(f"#{widget} canvas:visible"), "all => all.map((canvas) => canvas.toDataURL())"
    before = canvases.evaluate_all(read)
    action()
    return [a != b for a, b in zip(before, canvases.evaluate_all(read), strict=True)]


def assert_fits_a_phone(page):
    """At 360 px, the page does not scroll sideways, and no button's words spill out of it."""
    size = page.viewport_size
    page.set_viewport_size(size | {"width": 360})
    page.wait_for_function("document.documentElement.scrollWidth <= 360")
    assert page.locator(".card button:visible, .download:visible").evaluate_all(SPILLING) == []
    page.set_viewport_size(size)


def shows(page, widget, origin, outdated=False):
    """The widget has a result that names `origin`, and marks it as out of date or not."""
    expect(page.locator(f"#{widget} {'.outdated' if outdated else ':not(.outdated)'} > .origin")).to_contain_text(
        origin
    )


def cancel_everything(page):
    """A closed page's jobs would go on, and hold up the next test's."""
    page.locator("#job button").evaluate_all("buttons => buttons.forEach((button) => button.click())")
    expect(page.locator("#job:not([hidden])")).to_have_count(0)
