"""What this process is busy with, so that the terminal can say so during a long step."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_LONG_SECONDS, _AGAIN_SECONDS = 3, 30
_LONGER_SECONDS = 15  # After a recent line, the user knows that work goes on.

_steps: dict[int, tuple[tuple[str, float], ...]] = {}  # By thread, the outermost first.

_is_shown_elsewhere = threading.Event()


@contextmanager
def doing(what: str) -> Iterator[None]:
    thread = threading.get_ident()
    outer = _steps.get(thread, ())
    _steps[thread] = (*outer, (what, time.monotonic()))
    try:
        yield
    finally:
        if outer:
            _steps[thread] = outer
        else:
            del _steps[thread]


def current() -> list[tuple[str, float]]:
    """For each busy thread: its steps in words, and the seconds since the outermost began."""
    return [
        (": ".join(what for what, _ in steps), time.monotonic() - steps[0][1])
        for steps in _steps.copy().values()
    ]


@contextmanager
def announced(line: Callable[[str, float], str]) -> Iterator[None]:
    """Meanwhile, each long step gets a line on standard error, which suits a log too."""
    done = threading.Event()
    threading.Thread(target=_announce, args=(line, done), daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def shown_elsewhere() -> Iterator[None]:
    _is_shown_elsewhere.set()
    try:
        yield
    finally:
        _is_shown_elsewhere.clear()


def _announce(line: Callable[[str, float], str], done: threading.Event) -> None:
    said: dict[str, float] = {}
    while not done.wait(1):
        now = time.monotonic()
        said = {what: at for what, at in said.items() if now - at < _AGAIN_SECONDS}
        for what, seconds in current():
            is_long = seconds >= (_LONGER_SECONDS if said else _LONG_SECONDS)
            if is_long and what not in said and not _is_shown_elsewhere.is_set():
                said[what] = now
                with suppress(OSError, ValueError):  # The reader may have gone away.
                    sys.stderr.write(f"{line(what, seconds)}\n")
                    sys.stderr.flush()
