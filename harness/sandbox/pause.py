"""A keeper's children can be held still. Its clock then stands still too."""

from __future__ import annotations

import signal
import socket
import time
from contextlib import suppress

from harness.sandbox import channel, tree


class Pause:
    def __init__(self, control: socket.socket) -> None:
        self.control = control
        self.child = 0
        self._since: float | None = None
        self._skipped = 0.0
        self._used: dict[int, float] = {}
        self._newest, self._waited = 0, 0.0  # When the last pause ended.

    @property
    def is_on(self) -> bool:
        return self._since is not None

    def clock(self) -> float:
        return (self._since or time.monotonic()) - self._skipped

    def obey(self) -> bool:
        """Takes one order, and answers it. False once the owner has gone."""
        with suppress(EOFError, ConnectionError):
            orders = {"pause": self._begin, "resume": self.end, "waited": self._kept_waiting}
            channel.send(self.control, orders[channel.receive(self.control)[0]]())
            return True
        self.end()
        return False

    def end(self) -> float:
        """Gives the CPU seconds used meanwhile: a timer's SIGCONT can wake a stopped process."""
        if self._since is None:
            return 0
        before, after = self._used, tree.cpu_seconds()
        self._used, self._newest, self._waited = (
            after,
            tree.newest(),
            tree.waited_seconds(self.child),
        )
        tree.send_signal(signal.SIGCONT)
        self._skipped += time.monotonic() - self._since
        self._since = None
        is_same_tree = before.keys() == after.keys()
        return sum(after.values()) - sum(before.values()) if is_same_tree else float("inf")

    def _begin(self) -> tuple[float, float] | None:
        """Gives the seconds on a core and waiting for one since the last pause, if known."""
        if self._since is not None:
            return None
        self._since = time.monotonic()
        waited = tree.waited_seconds(self.child) - self._waited
        tree.freeze()
        before, self._used = self._used, tree.cpu_seconds()
        # A process that has come and gone leaves no trace of its work.
        if tree.newest() != self._newest or before.keys() != self._used.keys():
            return None
        return sum(self._used.values()) - sum(before.values()), waited

    def _kept_waiting(self) -> float:
        return tree.kept_waiting(self.child)
