"""How much a child has written, wherever it may have put it."""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

_BLOCK = 4096
_CHEAP_SECONDS = 0.001


class DiskGauge:
    def __init__(self) -> None:
        self._cost = self._last = 0.0

    def is_due(self, at_exit: bool) -> bool:
        """Walking a large seed is slow, so that takes a tenth of the time at most."""
        if at_exit and self._cost < _CHEAP_SECONDS:
            return True
        return time.monotonic() - self._last > max(0.05, 10 * self._cost)

    def restart(self) -> None:
        self._last = time.monotonic()

    def megabytes(self, roots: Iterable[str], pids: Iterable[int], since: float) -> float:
        began = time.thread_time()
        try:
            sizes = {
                (status.st_dev, status.st_ino): max(status.st_size, 512 * status.st_blocks, _BLOCK)
                for status in (*_named(roots), *_nameless(pids))
                if status.st_ctime >= since
            }
        except OSError:  # Folders so deep that they cannot be walked could hide anything.
            return float("inf")
        self._cost = time.thread_time() - began
        self.restart()
        return sum(sizes.values()) / 2**20


def _named(roots: Iterable[str]) -> Iterator[os.stat_result]:
    folders = list(roots)
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        yield (status := entry.stat(follow_symlinks=False))
                        if stat.S_ISDIR(status.st_mode):
                            folders.append(entry.path)
        except OSError as error:
            if error.errno in (errno.ENAMETOOLONG, errno.EACCES):
                raise


def _nameless(pids: Iterable[int]) -> Iterator[os.stat_result]:
    """Files that were removed while open, or were made in memory."""
    for pid in pids:
        with suppress(OSError):
            for number in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    status = os.stat(f"/proc/{pid}/fd/{number}")
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink and number != "0":
                        yield status
