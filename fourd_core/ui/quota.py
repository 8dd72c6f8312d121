"""Whose ZeroGPU quota a job spends.

The scheduler knows a visitor by a token in a request's headers, which soon expires. Gradio's client fetches a signed-in
visitor's token only for a queued call. So a job that is about to book a GPU asks its page to make one.
"""

import secrets
import threading
import time
from contextvars import ContextVar

import gradio as gr

from fourd_core.progress import Progress
from fourd_core.ui.queues import RECHECK_SECONDS

ANSWER_SECONDS = 10.0


class QuotaRequests:
    def __init__(self) -> None:
        self.wanted: str | None = None
        """While a job waits: a new id for each time, which the page's polls are told."""
        self._latest: gr.Request | None = None
        self._answered = threading.Event()

    def answer(self, request: gr.Request) -> None:
        self._latest = request
        self._answered.set()

    def renew(self, progress: Progress) -> None:
        """Put a new request where `spaces` looks for it. If the page is closed, the token may have expired."""
        self._answered.clear()
        self.wanted, deadline = secrets.token_hex(4), time.monotonic() + ANSWER_SECONDS
        try:
            while not self._answered.wait(RECHECK_SECONDS) and time.monotonic() < deadline:
                progress("Waiting for a GPU", 0, None)
        finally:
            self.wanted = None
        if self._latest:
            gr.context.LocalContext.request.set(self._latest)


visitor_quota = ContextVar[QuotaRequests | None]("visitor_quota", default=None)
"""Set by a control's handler, and inherited by its jobs. A call to the API is queued, and has its own token."""
