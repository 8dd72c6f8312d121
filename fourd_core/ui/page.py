"""How the page and the server talk. All state is on the server.

A control calls a method of its tab's state, which returns at once. The page polls for the values of its widgets, and
for whether its controls need setting. So a page that was reloaded or cut off catches up by polling, like any other.
"""

import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gradio as gr

from fourd_core.ui.examples import example_values
from fourd_core.ui.quota import visitor_quota
from fourd_core.ui.session import errors_shown_in
from fourd_core.ui.uploads import check_upload, upload_box
from fourd_core.ui.users import IDLE_MINUTES, UserRegistry, UserState
from fourd_core.ui.widgets import widget
from fourd_core.ui.wording import in_page_words

UNQUEUED = {"queue": False, "show_progress": "hidden", "api_visibility": "private", "trigger_mode": "multiple"}
EXPIRED = f"Earlier work is gone: it is kept for {IDLE_MINUTES} minutes after its page closes, or until a restart."

Triggers = Callable[..., Any] | list[Callable[..., Any]]
Sync = dict[str, Any] | None
"""The sync widget's value. It is None in the events that Gradio fires before the page's script has run."""


class Page:
    def __init__(self, users: UserRegistry) -> None:
        self.users, self.tabs_added = users, list["Tab"]()

        def poll(request: dict[str, Any]) -> dict[str, Any]:  # Gradio sets attributes on it, so it is no method.
            return self.poll(request)

        self.sync = widget("", "sync", server_functions=[poll])
        """Its value holds the visitor's token, and the version of each tab's controls that the page shows."""
        self.tabs = gr.Tabs()

    def add_tab(self, name: str, label: str, purpose: str, lay_out: Callable[["Tab"], None]) -> None:
        """`name` is that of the tab's folder, and of its state in `UserState`. `purpose` is its first sentence."""

        def select(sync: Sync) -> None:
            # The first tab selects itself on every load.
            if sync and (sync["controls"] or name != UserState.selected_tab):
                self.user(sync).selected_tab = name

        with self.tabs, gr.Tab(label, id=name) as header:
            gr.HTML(f"<p class='purpose'>{purpose}</p>")
            self.tabs_added.append(tab := Tab(self, name))
            tab.add_status_bar()
            lay_out(tab)
        tab.assign_error_lines(header)
        header.select(select, self.sync, **UNQUEUED)

    def connect(self) -> None:
        """Call once, after the last tab is added."""

        def restore_controls(sync: Sync) -> dict[Any, Any]:
            if sync is None:
                return {self.sync: gr.skip()}
            user = self.user(sync)
            versions = self._controls_versions(user)
            updates = {self.sync: gr.update(value=sync | {"controls": versions})}
            for tab in self.tabs_added:
                if versions[tab.name] != sync["controls"].get(tab.name):
                    updates |= tab.control_values(tab.state(user))
            if not sync["controls"] and user.selected_tab != UserState.selected_tab:
                updates[self.tabs] = gr.Tabs(selected=user.selected_tab)
            return updates

        def renew_quota(sync: Sync, request: gr.Request) -> None:
            if sync:
                self.user(sync).quota.answer(request)

        self.sync.renew(renew_quota, self.sync, concurrency_limit=None, **UNQUEUED | {"queue": True})
        controls = [control for tab in self.tabs_added for control in tab.controls]
        self.sync.restore(restore_controls, self.sync, [self.sync, self.tabs, *controls], **UNQUEUED)

    def user(self, sync: dict[str, Any]) -> UserState:
        return self.users[f"page {sync['token']}"]

    def _controls_versions(self, user: UserState) -> dict[str, str]:
        return {tab.name: tab.state(user).session.controls_version for tab in self.tabs_added}

    def poll(self, request: dict[str, Any]) -> dict[str, Any]:
        """The widgets' values whose checksums differ from those that the page has."""
        expired = request["returning"] and f"page {request['token']}" not in self.users
        user = self.user(request)
        for session in user.sessions if expired else ():
            session.say(EXPIRED)
        controls = self._controls_versions(user)
        values = {name: value(tab.state(user)) for tab in self.tabs_added for name, value in tab.widgets.items()}
        checksums = {name: zlib.crc32(json.dumps(value).encode()) for name, value in values.items()}
        return {
            "values": {name: values[name] for name in values if checksums[name] != request["checksums"].get(name)},
            "checksums": checksums,
            "controls": controls,
            "quotaWanted": user.quota.wanted,
            "busy": any(session.progress for session in user.sessions),
        }


class Tab:
    """What a tab's layout uses to tie its widgets and controls to a visitor's state."""

    def __init__(self, page: Page, name: str) -> None:
        self.page, self.name = page, name
        self.widgets: dict[str, Callable[[Any], Any]] = {}
        self.controls: list[Any] = []
        self.control_values: Callable[[Any], dict[Any, Any]] = lambda state: {}
        self._examples = example_values(name)
        self._error_lines: dict[Any, str] = {}
        """Their names, by the containers and controls that they serve."""

    def state(self, user: UserState) -> Any:
        return getattr(user, self.name)

    def widget(self, name: str, value: Callable[[Any], Any], *scripts: str) -> gr.HTML:
        """A widget that shows `value(state)`; or else any example that it has, while `state.shows_example`."""

        def shown(state: Any) -> Any:
            if (own := value(state)) is None and name in self._examples and state.shows_example:
                return self._examples[name] | {"outdated": state.example_outdated}
            if own and "warnings" in own:
                return own | {"warnings": [in_page_words(text) for text in own["warnings"]]}
            return own

        self.widgets[name] = shown
        return widget(self.name, name, *scripts)

    def chooser(self, name: str, pictures: Mapping[str, str | None], chosen: Callable[[Any], str | None]) -> gr.HTML:
        """A button for each example in `pictures`, with `chosen(state)` marked. `select` carries an `index`."""
        options = [{"name": each, "picture": picture} for each, picture in pictures.items()]
        self.widgets[name] = lambda state: {"options": options, "chosen": chosen(state)}
        return widget("", "chooser", name=name)

    def upload_or_webcam(self, label: str, height: int, elem_id: str, **options: Any) -> gr.File:
        """A box, and a recorder whose takes are uploaded through it. Gradio's own loses the end of each take."""
        with gr.Tabs():
            with gr.Tab("Upload"):
                box = upload_box(label, height=height, elem_id=elem_id, elem_classes="upload", **options)
            with gr.Tab("Webcam"):
                widget("", "webcam", "camera", name=f"{elem_id}_webcam")
        return box

    def countdown_or_upload(self, label: str, elem_id: str, seconds: Sequence[int], **options: Any) -> gr.File:
        """The same, for takes of one press each: a countdown, and then one of these numbers of `seconds`."""
        widget("", "countdown", "camera", name=f"{elem_id}_webcam", seconds=list(seconds))
        return upload_box(label, height=110, elem_id=elem_id, elem_classes="upload", **options)

    def error_line(self) -> None:
        """Show here the errors that the controls in this container cause. Others go to the status bar."""
        name = f"{self.name}_error_{len(self._error_lines)}"
        self._error_lines[gr.context.Context.block] = name
        widget("", "error", name=name, elem_classes="error-line")

        def text(state: Any) -> str:
            status = state.session.status
            return status.text if status.is_error and status.error_line == name else ""

        self.widgets[name] = text

    def assign_error_lines(self, block: Any, line: str = "") -> None:
        """Give `block` and all within it the line of the nearest container that has one."""
        self._error_lines.setdefault(block, line)
        for child in getattr(block, "children", ()):
            self.assign_error_lines(child, self._error_lines[block])

    def restore(self, controls: Sequence[Any], values: Callable[[Any], Sequence[Any]]) -> None:
        """Set `controls` to `values(state)` when the page loads, and on `Session.refresh_controls`."""
        self.controls = list(controls)
        self.control_values = lambda state: dict(zip(controls, values(state), strict=True))

    def on(self, triggers: Triggers, action: Callable[..., None], inputs: Sequence[Any] = ()) -> Any:
        """Call `action(state, *inputs)`."""
        return self._listen(triggers, lambda sync, *values: self._call(triggers, sync, action, *values), inputs)

    def on_event(self, trigger: Triggers, action: Callable[[Any, gr.EventData], None]) -> None:
        """Call `action(state, event)`, for an event that carries data."""

        def handler(sync: Sync, event: gr.EventData) -> None:
            self._call(trigger, sync, action, event)

        self._listen(trigger, handler, ())

    def on_upload(self, box: gr.File, action: Callable[..., None], inputs: Sequence[Any] = ()) -> None:
        """Call `action(state, upload, *inputs)` if the upload is within the limits, and empty the box for the next."""

        def checked(state: Any, upload: Any, *values: Any) -> None:
            for file in upload if isinstance(upload, list) else [upload]:
                check_upload(file)
            action(state, upload, *values)

        self.on(box.upload, checked, [box, *inputs]).then(lambda: None, None, box, **UNQUEUED)

    def add_status_bar(self) -> None:
        self.widgets[name := f"{self.name}_status"] = self._status_value
        bar = widget("", "status", name=name, elem_classes="status")
        self.on(bar.stop, lambda state: state.cancel())
        self.on_event(bar.submit, lambda state, event: state.session.answer(event.yes))

    def _listen(self, triggers: Triggers, handler: Callable[..., None], inputs: Sequence[Any]) -> Any:
        # Gradio fails on a slider whose box is empty or out of range, so the state is given it as it was typed.
        preprocess = not any(isinstance(each, gr.Slider) for each in inputs)
        event = gr.on(triggers, handler, [self.page.sync, *inputs], preprocess=preprocess, **UNQUEUED)
        return event.then(None, js="() => window.fourd.pollNow()", **UNQUEUED)

    def _call(self, triggers: Triggers, sync: Sync, action: Callable[..., None], *values: Any) -> None:
        if sync is None:
            return
        state = self.state(user := self.page.user(sync))
        visitor_quota.set(user.quota)
        trigger: Any = triggers[0] if isinstance(triggers, list) else triggers
        with state.session.lock, errors_shown_in(self._error_lines[trigger.__self__]), state.session.reporting_errors():
            action(state, *values)

    def _status_value(self, state: Any) -> dict[str, Any]:
        session = state.session
        status, progress, question = session.status, session.progress, session.question
        elsewhere = status.is_error and status.error_line in self.widgets
        return {
            "text": "" if elsewhere else status.text or ("" if progress else state.hint),
            "isError": status.is_error and not elsewhere,
            "progress": progress,
            "timeLeft": session.time_left,
            "question": question and {"id": question.id, "text": question.text},
        }
