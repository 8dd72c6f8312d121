"""One visit to each tab, for what only a browser shows. test_your_work.py has the sequences of controls."""

import json
import re
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from fourd_core import recognize
from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.weights import read_weights
from fourd_core.ui.users import IDLE_MINUTES
from tests.characters import OUR_NAMES, save_rigged
from tests.clips import read, save_frames
from tests.recordings import cloud_video, demo
from tests.ui.browser import (
    answer,
    assert_accessible,
    assert_fits_a_phone,
    changed,
    download,
    open_advanced,
    open_tab,
    press,
    refuses,
    says,
    shows,
    type_into,
    upload,
)

pytestmark = pytest.mark.slow

LINE = re.compile(r"^M\d")
ASPECT = """({ _fullLayout: { xaxis, yaxis } }) => Math.abs(xaxis._m / yaxis._m)"""


def loaded(page, widget):
    expect(page.locator(f"#{widget} [aria-busy]")).to_have_attribute("aria-busy", "false")
    return page.locator(f"#{widget}")


def give(page, box, files):
    page.locator(f"#{box} input[type=file]").set_input_files(files)


def test_from_a_clip_to_an_asset_a_character_and_a_path(page, hold, clip, uploads, tmp_path):
    choose_and_correct(page, clip, tmp_path)
    make_through_interruptions(page, hold, uploads)
    compare(page, hold)
    take_the_asset(page, tmp_path)
    follow_the_path(page, hold)
    page.evaluate("sessionStorage['fourd-token'] = 'one that the server has forgotten'")
    page.reload()
    says(page, f"kept for {IDLE_MINUTES} minutes")


def choose_and_correct(page, clip, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    upload(page, tmp_path / "notes.mp4")
    refuses(page, re.compile(r"^notes\.mp4 cannot be read as a video"), beside="Choose a clip")
    upload(page, clip)
    says(page, "against its plain backdrop in 3 of 3 frames")
    for name, typed, used in (("Frames a second", "", "10"), ("End", "99", "0.3"), ("Window", "4.6", "5")):
        type_into(page, name, typed)
        expect(page.get_by_role("spinbutton", name=name)).to_have_value(used)

    canvas, undo = page.locator("#frame"), page.get_by_role("button", name="Undo the last click")
    press(page, "Remove")
    canvas.click(position={"x": 3, "y": 3})
    says(page, "Nothing has changed")
    expect(undo).to_be_disabled()
    canvas.press("ArrowUp")
    expect(page.locator("#subject .cursor")).to_be_visible()
    canvas.press("Enter")
    says(page, "This frame has changed")
    press(page, "Track the change")
    says(page, "with SAM 2.1 in 3 of 3 frames")
    undo.click()
    says(page, "against its plain backdrop")


def make_through_interruptions(page, hold, uploads):
    hold("joints")
    press(page, "Make it 4D")
    says(page, "Held before the joints")
    assert (uploads / "booked-with").read_text().endswith("/queue/join")
    expect(page.locator("#subject .stage")).to_be_visible()
    type_into(page, "End", "0.2")
    answer(page, "stop the run", "Go back")
    expect(page.get_by_role("spinbutton", name="End")).to_have_value("0.3")
    page.context.set_offline(True)
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    hold("rig")
    page.context.set_offline(False)
    says(page, "Made 3 meshes")
    expect(page.locator("#subject .overlay .left")).to_have_attribute("d", LINE)


def compare(page, hold):
    page.get_by_role("slider", name="Window").press("ArrowLeft")
    expect(page.locator("#comparison")).to_contain_text("window of 3")
    view = loaded(page, "comparison")
    expect(view.get_by_text(re.compile(r"flicker 0\.\d{4}"))).to_have_count(2)
    assert view.locator("polyline").evaluate_all("lines => lines.map((line) => line.points.length)") == [3, 3]
    assert changed(page, "comparison", lambda: view.get_by_role("slider").fill("2")) == [True, True, True]
    for action in (
        lambda: view.locator(".stage").first.drag_to(view.locator("#input"), steps=2),
        *(view.get_by_role("button", name=name).click for name in ("Top", "Colour")),
    ):
        assert changed(page, "comparison", action) == [False, True, True]
    expect(page.locator("#asset .stack")).to_be_hidden()
    hold()
    says(page, "and the asset.")
    page.goto(f"{page.url}?__theme=dark")
    expect(page.get_by_role("spinbutton", name="Window")).to_have_value("3")
    open_advanced(page)


def take_the_asset(page, tmp_path):
    asset = loaded(page, "asset")
    expect(asset.locator(".grade b")).to_have_text(re.compile("^(Good|Rough|Poor): "))
    for mode in ("Wireframe", "Skeleton"):
        assert changed(page, "asset", asset.get_by_role("button", name=mode).click) == [False, True, True]
    assert changed(page, "asset", lambda: asset.get_by_role("slider").fill("2")) == [True, True, False]
    expect(asset.locator(".overlay .left")).to_have_attribute("d", LINE)
    asset.get_by_label("Draw the bones over the video").uncheck()
    expect(asset.locator(".overlay .left")).to_have_attribute("d", "")
    expect(asset.get_by_role("link", name="Loop")).to_be_disabled()
    expect(asset).to_contain_text("This motion cannot be made a loop, since")
    character = read_character(download(page, "Asset (GLB)", "walk-animation.glb"))
    assert character.animations[0].key_times == pytest.approx([0, 0.1, 0.2])
    assert read_bvh(download(page, "Motion only (BVH)", "walk-motion.bvh")).nodes.names[0] == "pelvis"
    expect(asset.get_by_role("link", name="Everything")).to_be_enabled()
    assert len(read(download(page, "Turntable (MP4)", "walk-turntable.mp4"))) == 4
    everything = zipfile.ZipFile(download(page, "Everything (ZIP)", "walk-everything.zip"))
    assert (
        json.loads(everything.read("report.json"))["settings"]["window"],
        "meshes/00002.ply" in everything.namelist(),
    ) == (3, True)

    give(page, "characters", save_rigged(tmp_path / "man.glb", OUR_NAMES))
    refuses(page, re.compile(r"^man\.glb looks like a person"), beside="Put it on my character")
    press(page, "Try our dog")
    says(page, "dog.glb now plays")
    view = loaded(page, "character")
    assert changed(page, "character", lambda: view.get_by_role("slider").fill("2")) == [True, True]
    assert read_character(download(page, "Your character (GLB)", "walk-dog-character.glb")).animations
    assert_accessible(page)
    assert_fits_a_phone(page)


def follow_the_path(page, hold):
    """It is finished while its tab is hidden."""
    hold("rig")
    page.get_by_label("Something else").check()
    shows(page, "character", "walk.avi", outdated=True)
    page.get_by_label("A four-legged animal").check()
    says(page, "Held before the rig")
    open_tab(page, "World path")
    press(page, "Find the path")
    says(page, "Waiting for 1 other job")
    open_tab(page, "Video to 4D")
    hold()
    shows(page, "path", "walk.avi")
    expect(page.locator("#path #grid")).to_contain_text("its height")
    open_tab(page, "World path")
    view = loaded(page, "path")
    assert view.locator("#top").evaluate(ASPECT) == pytest.approx(1, abs=0.01)
    view.get_by_role("button", name="hock").click()
    assert changed(page, "path", lambda: view.get_by_label("Frame").fill("2")) == [True, True]
    view.get_by_role("button", name="Play").click()
    for frame in "01":
        page.wait_for_function(
            "([view, frame]) => view.dataset.frame === frame", arg=[view.locator(".stack").element_handle(), frame]
        )
        expect(view.locator("#angles .js-line")).to_have_count(5)  # With the cursor.
        assert view.locator("#speed .js-line").count() > 1
    view.get_by_role("button", name="Pause").click()
    assert download(page, "Path, in heights", "walk-path-in-heights.csv").read_text().startswith("frame,time,x")


def pick_another_subject(page, pictures, tmp_path):
    smaller = np.pad(pictures[0][::4, ::4].repeat(3, 0).repeat(3, 1), ((25, 25), (0, 0), (0, 0)), constant_values=255)
    upload(page, save_frames(tmp_path, [np.hstack([pictures[0], smaller])]) / "0.png")
    says(page, "The first frame shows 1 other subject")
    marker, frame = page.get_by_role("button", name="Pick subject 2"), page.locator("#frame").bounding_box()
    assert 240 / 420 < (marker.bounding_box()["x"] - frame["x"]) / frame["width"] < 1
    marker.click()
    says(page, "This frame has changed")
    expect(marker).to_be_hidden()


def test_an_adapter_is_trained_through_a_reload_scored_downloaded_and_used(page, hold):
    open_tab(page, "Fine-tune")
    press(page, "Manta")
    says(page, "judged on another, 'bank'")
    press(page, "Start training")
    says(page, "Training (s)")
    page.reload()
    expect(page.locator("#training #loss")).to_contain_text(re.compile(r"at step \d+"))
    press(page, "Stop and keep")
    says(page, "Trained for")
    view = loaded(page, "before_after")
    expect(page.locator("#training")).to_contain_text(re.compile(r"Before\s*error 0\.\d+\s*Now\s*error 0\.\d+"))
    expect(view.locator("figure:visible b")).to_have_text(["Input", "Before", "After", "Truth"])
    expect(view.locator("td:nth-child(4)")).to_have_text([re.compile("better|worse|same")] * 8)
    expect(page.locator("#outcome")).to_have_text(re.compile(r"The shape .*; the motion .*\."))
    read_weights(download(page, "Download the adapter", "manta.safetensors"), "adapter")

    hold("joints")
    press(page, "Use it in the first tab")
    expect(page.get_by_label("Use the adapter manta.safetensors")).to_be_checked()
    expect(page.get_by_label("Use the adapter manta.safetensors")).to_be_in_viewport()
    shows(page, "subject", "manta.webp")


def test_actions_from_the_keyboard_and_taught_under_names_that_stay_text(page, tmp_path):
    def reach(target):
        for _ in range(60):
            page.keyboard.press("Tab")
            if target.evaluate("element => element.matches(':focus')"):
                return
        pytest.fail("The Tab key never reaches it.")

    for target in (page.get_by_role("tab", name="Actions"), page.get_by_role("button", name="Bend", exact=True)):
        reach(target)
        page.keyboard.press("Enter")
    says(page, "“bend”: bend")
    shows(page, "actions", "bend")
    view = loaded(page, "actions")
    expect(view.locator("#top li")).to_have_count(5)
    reach(view.locator("#cloud"))
    assert changed(page, "actions", lambda: page.keyboard.press("ArrowLeft")) == [True, True]
    assert changed(page, "actions", lambda: view.get_by_label("Frame").fill("20")) == [True, True]
    assert changed(page, "actions", lambda: press(page, "Attention")) == [True, False]
    page.get_by_label("range slider for Points dropped").press("ArrowRight")
    shows(page, "actions", "noise 0%, 5% dropped")

    for name, action in {"<b>bow</b>": "bend", "hello": "two hand wave"}.items():
        for seed in range(3):
            np.save(tmp_path / f"{action} {seed}.npy", cloud_video(action, 300, seed)[::2])
        page.get_by_label("The action's name").fill("")
        give(page, "support-set", sorted(tmp_path.glob(f"{action}*")))
        expect(page.locator("#few_shot")).to_contain_text("Not named yet × 3")
        page.get_by_label("The action's name").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator("#few_shot")).to_contain_text(f"{name} × 3")
    press(page, "Remove bend 2.npy")
    answer(page, "discard bend 2.npy", "Go ahead")
    expect(page.locator("#few_shot")).to_contain_text("<b>bow</b> × 2")
    press(page, "Teach it")
    expect(page.get_by_label("Yours")).to_be_checked()
    expect(view.locator("h3")).to_have_text("<b>bow</b>")
    expect(page.locator("#known_actions")).to_contain_text("It knows only these: <b>bow</b>, hello.")
    taught = download(page, "Download “Yours”", "Yours-recogniser.safetensors")
    assert recognize(demo("two hand wave"), model=taught).label == "hello"


def test_a_second_subject_is_offered_and_the_shortest_webcam_take_arrives_whole(page, pictures, tmp_path):
    pick_another_subject(page, pictures, tmp_path)
    page.get_by_role("tab", name="Webcam").first.click()
    for button in ("Switch the camera on", "Record", "Stop"):
        press(page, button)
    answer(page, "discard your 1 click", "Go ahead")
    says(page, "The subject was found against its plain backdrop")
    shows(page, "subject", "take-1.webm")
    expect(page.locator("#subject .warnings")).to_be_hidden()


def test_the_actions_tab_opens_on_a_counted_wave_and_records_a_take_with_one_press(page):
    open_tab(page, "Actions")
    view = loaded(page, "actions")
    expect(view.locator("h3")).to_have_text("wave × 3")
    expect(view.locator("#timeline i")).to_have_count(3)
    assert changed(page, "actions", lambda: view.get_by_label("Frame").fill("45")) == [True, True, True]
    expect(view.locator("#now")).to_have_text("wave · 3")
    expect(view.locator(".overlay .left")).to_have_attribute("d", re.compile("^M"))

    recorder = page.locator("#support-set_webcam")
    recorder.get_by_role("button", name="Record 3 seconds").click()
    expect(recorder.get_by_role("timer")).to_contain_text("Go!")
    refuses(page, "take-1.webm looks like a quadruped", beside="Teach it")  # The camera shows a horse.
