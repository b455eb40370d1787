"""What a session has done so far: a file in its slot, which any view of the run can read."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.files import replace_file

_FILE = "snapshot.json"
_PERIOD_SECONDS = 0.5


class Snapshot(NamedTuple):
    """It holds no secret."""

    attempt: int
    restarts: int
    prompt: str
    evaluations: list[float | str]  # Each a score on train, or the kind of its verdict.
    transcript: str = ""
    usd: float | None = None
    tokens: int | None = None


@contextmanager
def publishing(slot: Path, take: Callable[[], Snapshot]) -> Iterator[None]:
    """Keeps the slot's snapshot current. A session that ends at once never has one."""
    ended = threading.Event()

    def publish() -> None:
        last, pause = None, _PERIOD_SECONDS
        while not ended.wait(pause):
            began = time.thread_time()
            with suppress(OSError):  # A full disk is the run's to report.
                snapshot = take()
                # A program's raw log is wiped as it ends, and its session may go on being measured.
                if snapshot != last and (snapshot.transcript or not (last and last.transcript)):
                    write(slot, snapshot)
                    last = snapshot
            # Long output is slow to read, and the cores are for the candidates.
            pause = max(_PERIOD_SECONDS, 50 * (time.thread_time() - began))

    (thread := threading.Thread(target=publish, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def write(slot: Path, snapshot: Snapshot) -> None:
    slot.mkdir(exist_ok=True)
    replace_file(slot / _FILE, json.dumps(snapshot).encode())


def snapshots(scratches: Path) -> dict[tuple[int, int], Snapshot]:
    """The latest of each slot on this machine, by attempt and restarts."""
    found = []
    for path in scratches.glob(f"*/*/{_FILE}"):
        with suppress(OSError, ValueError):  # The run may be ending, and removing its slots.
            found.append(_read(path, path.stat().st_mtime_ns))
    return {(each.attempt, each.restarts): each for each in found}


@lru_cache(maxsize=64)
def _read(path: Path, changed_at: int) -> Snapshot:
    return Snapshot(*json.loads(path.read_bytes()))
