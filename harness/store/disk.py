"""Notices a full disk before it can pass for the failure of an agent or a candidate."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from harness.errors import Fault

_PROBE_BYTES, _RESERVE_BYTES = 256 << 10, 2 << 20


class Disk:
    """Holds some room back, and gives it up when the rest is gone, to journal the last results."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._trouble = folder, ""
        self._reserve = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        with suppress(OSError):
            os.posix_fallocate(self._reserve.fileno(), 0, _RESERVE_BYTES)

    def is_full(self) -> bool:
        """Tried, not asked: quotas and a disk gone read-only do not show in the free space."""
        if not self._trouble:
            try:
                with tempfile.TemporaryFile(dir=self._folder, buffering=0) as probe:
                    os.posix_fallocate(probe.fileno(), 0, _PROBE_BYTES)
            except OSError as error:
                self._trouble = error.strerror or str(error)
                self.close()
        return bool(self._trouble)

    def require_room(self) -> None:
        if self.is_full():
            raise Fault(f"{self._folder}: {self._trouble}.")

    def close(self) -> None:
        self._reserve.close()
