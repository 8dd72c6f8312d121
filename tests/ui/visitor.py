"""A visitor with no browser, who checks the promises under "Your work" in docs/app.md after everything that they do.

Controls call the tabs' states with values as JSON carries them, and what is checked is what the page's polls are given.
Jobs run only while the visitor waits, a number of stages at a time, so a control can be used in the middle of one.
"""

import math
import os
import re
import threading
from pathlib import Path
from urllib.parse import unquote

import gradio as gr

from fourd_core.backbones.registry import BACKBONES
from fourd_core.ui.app import TABS
from fourd_core.ui.page import Page
from fourd_core.ui.users import UserRegistry
from fourd_core.ui.widgets import FILE_ROUTE
from tests.programs import PATIENCE

RESULTS = ("comparison", "asset", "character", "path", "before_after", "actions")


def as_sent(value):
    """JavaScript writes 2.0 as 2."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def files_in(value):
    if isinstance(value, dict):
        names = [*value.get("files", ()), *(pane["file"] for pane in value.get("panes", ()))]
        return files_in([*value.values(), *(f"{value['folder']}/{name}" for name in names)])
    if isinstance(value, list | tuple):
        return [file for each in value for file in files_in(each)]
    is_url = isinstance(value, str) and value.startswith(FILE_ROUTE)
    return [Path(unquote(value.removeprefix(FILE_ROUTE)))] if is_url else []


class Gate:
    """Holds each job at the start of a stage, or at a training step, until it is let through."""

    def __init__(self):
        self.changed, self.allowed, self.held, self.stages = threading.Condition(), 0, 0, {}

    def reach(self, task, stage):
        if stage.startswith("Waiting") or (stage == self.stages.get(task) and not stage.startswith("Training")):
            return
        with self.changed:
            self.stages[task], self.held = stage, self.held + 1
            assert self.changed.wait_for(lambda: self.allowed > 0, PATIENCE)
            self.allowed, self.held = self.allowed - 1, self.held - 1

    def run(self, stages, is_busy):
        with self.changed:
            self.allowed = stages
            self.changed.notify_all()
            while is_busy() and not (self.held and self.allowed == 0):
                self.changed.wait(0.01)
            self.allowed = 0


class Visitor:
    def __init__(self, served, patch):
        self.gate, self.users, self.log = Gate(), UserRegistry(served), []
        patch.setattr("fourd_core.ui.time_left.TimeLeft.update", lambda job, stage, *_: self.gate.reach(job, stage))
        for module in ("session", "queues"):
            patch.setattr(f"fourd_core.ui.{module}.RECHECK_SECONDS", 0.01)
        with gr.Blocks(analytics_enabled=False):
            self.page = Page(self.users)
            for tab in TABS:
                self.page.add_tab(*tab)
        self.user, self.tabs = self.page.user({"token": "one"}), {tab.name: tab for tab in self.page.tabs_added}
        self.values, self.controls, self.versions = {}, {}, {}
        """What the page shows: the widgets' values, and each tab's controls by their labels."""
        self.clips_since_asking = {}
        """For each widget that builds on the first tab: the first tab's clips since it was asked to."""
        self.poll()

    def close(self):
        with self.gate.changed:
            for session in self.user.sessions:
                session.cancel_all()
            self.gate.allowed = math.inf
            self.gate.changed.notify_all()
        self.users.close_all()

    def do(self, tab, method, *values):
        """Use a control. If that is refused or asked about, no widget may change."""
        self.log.append((tab, method, *values))
        state, before = getattr(self.user, tab), self.work()
        status = state.session.status
        with state.session.reporting_errors():
            action = state.session.answer if method == "answer" else getattr(state, method)
            action(*map(as_sent, values))
        self.check(may_lose=method in ("answer", "cancel"))
        refused = state.session.status is not status and state.session.status.is_error
        if (refused and method.startswith(("open", "use_character"))) or state.session.question:
            assert self.work() == before, self.log

    def set(self, tab, label, value):
        """Type into a control, or choose one of its options. The event that it fires is given all of its group."""
        controls = self.controls[tab]
        (name,) = (name for name in controls if name.startswith(label))
        controls[name] = as_sent(value)
        values, index = list(controls.values()), list(controls).index(name)
        groups = {"video": {"set_trim": (0, 3), "choose_model": (3, 7), "choose_skeleton": (7, 8)}}.get(tab)
        whole = {"path": "set_known", "finetuning": "set_budget", "actions": "set_controls"}.get(tab)
        for method, (start, end) in (groups or {whole: (0, len(values))}).items():
            if start <= index < end:
                self.do(tab, method, *values[start:end])

    def make(self):
        self.do("video", "make", *list(self.controls["video"].values())[:7])

    def ask(self, widget, tab, method, *values):
        """Use a control that builds on the first tab's result."""
        self.clips_since_asking.setdefault(widget, set()).add(self.user.video.clip.path.name)
        self.do(tab, method, *values)

    def wait(self, stages=math.inf):
        self.log.append(("wait", stages))
        self.gate.run(stages, lambda: any(session._tasks for session in self.user.sessions))
        self.check(may_lose=any("undo" in step for step in self.log))

    def wait_until(self, condition):
        while not condition():
            assert any(session.progress for session in self.user.sessions), (self.log, self.values)
            self.wait(1)

    def says(self, tab):
        return self.values[f"{tab}_status"]["text"]

    def shows(self, widget):
        """Its origin, and whether that is marked as out of date."""
        return self.values[widget]["origin"], self.values[widget]["outdated"]

    def work(self):
        """The results, less their marks."""
        return {name: value and value.get("folder") for name, value in self.values.items() if name in RESULTS}

    def poll(self):
        reply = self.page.poll({"token": "one", "returning": False, "checksums": {}})
        self.values = reply["values"]
        for name, version in reply["controls"].items():
            if self.versions.get(name) != version:
                self.versions[name], self.controls[name] = version, self.servers_controls(name)

    def servers_controls(self, tab):
        values = self.tabs[tab].control_values(getattr(self.user, tab))
        return {
            each.label or "": value["value"] if isinstance(value, dict) else value for each, value in values.items()
        }

    def check(self, may_lose):
        earlier = self.values
        self.poll()
        for tab in self.tabs:
            assert not re.search(f"bug in fourd|does not exist|{re.escape(os.sep)}sessions", self.says(tab)), self.log
            shown, used = (
                [each or 0 for each in all_.values()] for all_ in (self.controls[tab], self.servers_controls(tab))
            )
            assert shown == used, self.log
        assert [file for file in files_in(self.values) if not file.exists()] == [], self.log
        for name in RESULTS:
            if (old := earlier[name]) and not old.get("example"):
                assert self.values[name] and not self.values[name].get("example"), (name, self.log)
        if not may_lose:
            assert self.at_stake(self.values) >= self.at_stake(earlier), self.log
        self.check_marks()
        for name, clips in list(self.clips_since_asking.items()):
            clips.add(self.user.video.clip.path.name)
            new, old = self.values[name], earlier[name]
            if new and new["folder"] != (old and old["folder"]) and "window" in new["origin"]:
                assert any(clip in new["origin"] for clip in clips), self.log
                del self.clips_since_asking[name]

    def at_stake(self, values):
        recordings = sum(len(action["examples"]) for action in values["few_shot"]["actions"])
        return recordings + (values["subject"] or {}).get("clicks", 0)

    def check_marks(self):
        """A result is marked as out of date exactly when it names something other than what the page has chosen."""
        start, end, fps, model, window, baseline, adapted, skeleton = self.controls["video"].values()
        video, fov, height = self.user.video, *self.controls["path"].values()
        clicks = len(video.inputs.corrections)
        meshes = [video.clip.path.name, f"{start:g} to {end:g} s at {fps:g} fps", *[f"{clicks} click"] * (clicks > 0)]
        meshes += [BACKBONES[model].label, f"window {window}"] + [f"{baseline} baseline"] * (baseline != "per-frame")
        meshes += [f"adapter {video.adapter.name}"] if adapted else []
        rigged = meshes + [f"{skeleton} skeleton"] * (skeleton != "auto")
        path = [own.path.name, str(own.default_trim)] if (own := self.user.path.clip) else rigged
        path = path + ([f"field of view {fov:g}°"] if fov else []) + ([f"height {height:g} m"] if height else [])
        for name, chosen in (("comparison", meshes), ("asset", rigged), ("character", rigged), ("path", path)):
            if (value := self.values[name]) and not value.get("example"):
                same = value["origin"].replace("clicks", "click") == ", ".join(chosen)
                assert value["outdated"] != same or (same and clicks), (name, value["origin"], chosen, self.log)
        recogniser, noise, dropped, *_ = self.controls["actions"].values()
        assert recogniser == self.user.actions.controls.recogniser, self.log
        actions, value = self.user.actions, self.values["actions"]
        chosen = [actions.opened.name, actions.recogniser.label, f"noise {noise:g}%", f" {dropped:g}% dro"]
        assert value["outdated"] or all(words in value["origin"] for words in chosen), (value["origin"], self.log)
        if (value := self.values["before_after"]) and not value.get("example"):
            assert value["outdated"] != value["origin"].startswith(self.values["training"]["origin"] + ","), self.log
