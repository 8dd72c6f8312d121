"""Every visitor's work, and its expiry."""

import threading
import time
from pathlib import Path

from fourd_core.ui.actions.state import ActionTabState
from fourd_core.ui.finetuning.state import FinetuneTabState
from fourd_core.ui.path.state import PathTabState
from fourd_core.ui.queues import ACTION_QUEUE, MODEL_QUEUE, TRAINING_QUEUE
from fourd_core.ui.quota import QuotaRequests
from fourd_core.ui.session import Session
from fourd_core.ui.video.state import VideoTabState

IDLE_MINUTES = 60
"""How long work is kept after its page, or its API client, was last heard from."""
SWEEP_SECONDS = 60


class UserState:
    """One visitor's work, in every tab or through the API."""

    selected_tab = "video"

    def __init__(self, served: Path) -> None:
        self.video = VideoTabState(Session(served, MODEL_QUEUE))
        self.path = PathTabState(Session(served, MODEL_QUEUE), self.video)
        self.finetuning = FinetuneTabState(Session(served, TRAINING_QUEUE), self.video)
        self.actions = ActionTabState(Session(served, ACTION_QUEUE), self.video)
        self.sessions = [state.session for state in (self.video, self.path, self.finetuning, self.actions)]
        self.quota, self.last_seen = QuotaRequests(), time.monotonic()

    def close(self) -> None:
        for session in self.sessions:  # All at once, since closing one waits for its job.
            session.cancel_all()
        for session in self.sessions:
            session.close()


class UserRegistry:
    """Visitors by their secret tokens."""

    def __init__(self, served: Path) -> None:
        """`served` is the one folder whose files a browser can ask for by name. Uploads arrive there too."""
        self._served, self._users, self._lock = served.resolve(), dict[str, UserState](), threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._sweep, daemon=True).start()

    def __contains__(self, token: str) -> bool:
        return token in self._users

    def __getitem__(self, token: str) -> UserState:
        """A new visitor if the token is unknown. Either way, the idle time starts again."""
        with self._lock:
            if token not in self._users:
                self._users[token] = UserState(self._served)
            self._users[token].last_seen = time.monotonic()
            return self._users[token]

    def close(self, token: str) -> None:
        with self._lock:
            user = self._users.pop(token, None)
        if user:
            user.close()

    def close_idle(self) -> None:
        for token, user in list(self._users.items()):
            if time.monotonic() > user.last_seen + 60 * IDLE_MINUTES:
                self.close(token)

    def close_all(self) -> None:
        self._closed.set()
        for token in list(self._users):
            self.close(token)

    def _sweep(self) -> None:
        while not self._closed.wait(SWEEP_SECONDS):
            self.close_idle()
