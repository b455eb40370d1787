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
        self._since: float | None = None
        self._skipped = 0.0
        self._used: dict[int, float] = {}

    @property
    def is_on(self) -> bool:
        return self._since is not None

    def clock(self) -> float:
        return (self._since or time.monotonic()) - self._skipped

    def obey(self) -> bool:
        """Takes one order, and answers it. False once the owner has gone."""
        with suppress(EOFError, ConnectionError):
            wanted, _ = channel.receive(self.control)
            channel.send(self.control, self._begin() if wanted else self.end())
            return True
        self.end()
        return False

    def end(self) -> float:
        """Gives the CPU seconds used meanwhile: a timer's SIGCONT can wake a stopped process."""
        if self._since is None:
            return 0
        before, after = self._used, tree.cpu_seconds()
        tree.send_signal(signal.SIGCONT)
        self._skipped += time.monotonic() - self._since
        self._since = None
        is_same_tree = before.keys() == after.keys()
        return sum(after.values()) - sum(before.values()) if is_same_tree else float("inf")

    def _begin(self) -> float:
        if self._since is None:
            self._since = time.monotonic()
            tree.freeze()
            self._used = tree.cpu_seconds()
        return 0
