"""The one way to cut work short: Ctrl-C, SIGTERM, SIGHUP and `stop --now` all end up here."""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.errors import Interrupted


class Cancellation:
    """Code that waits asks it. What cannot ask (a process, a Ray task) is told by `on_cancel`."""

    def __init__(self) -> None:
        self._cancelled = threading.Event()
        self._callbacks: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

    def check(self, wait_seconds: float = 0) -> None:
        """Raises Interrupted if it is cancelled, now or within that time."""
        if self._cancelled.wait(wait_seconds):
            raise Interrupted

    def on_cancel(self, callback: Callable[[], object]) -> None:
        """The callback runs once, in whichever thread cancels, or now if that has happened."""
        self._callbacks.append(callback)
        if self.is_cancelled:
            self.cancel()

    def cancel(self) -> None:
        """Returns once every callback has run."""
        self._cancelled.set()
        with self._lock:
            while self._callbacks:
                self._callbacks.pop(0)()

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Signals cancel meanwhile. Python lets only the main thread ask for that."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = [signal.SIGINT, signal.SIGTERM] if is_main else []
        if is_main and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _handle(self, *_: object) -> None:
        # A handler may run while the main thread holds any lock, and `Thread.start` takes some.
        _thread.start_new_thread(self.cancel, ())
