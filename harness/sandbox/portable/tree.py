"""The `ProcessTree` of any system, from psutil.

Under a wrapper with an init, orphans stay in the tree. Otherwise they are known by their session or
by a variable, and one that sheds both before it is seen gets away.
"""

from __future__ import annotations

import itertools
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from harness.sandbox.backend import Wrapper

_MARK = "HARNESS_TREE"
_FREEZE_SECONDS, _ENDING_SECONDS = 2, 10
_ENDED = {psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD}
_AWAKE = {psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING}
_IN_MEMORY = ("[", "/dev/", "/memfd:")  # How the names of mappings begin that no disk holds.
_UNREADABLE = (psutil.Error, OSError)


class Tree:
    def __init__(self, wrapper: Wrapper) -> None:
        self._wrapper, self._counter = wrapper, itertools.count(1)
        self._root: subprocess.Popen[bytes] | None = None
        self._members: dict[int, psutil.Process] = {}
        self._others: set[int] = set()
        self._init, self._mark = 0, ""
        self._waits: dict[int, tuple[float, float, float]] = {}  # When, CPU seconds, and the sum.

    def begin(self) -> dict[str, str]:
        """Before a child starts. Gives the variables that it must have."""
        self._others, self._init, self._mark = set(psutil.pids()), 0, os.urandom(8).hex()
        self._members, self._waits = {}, {}
        return {} if self._wrapper.has_init else {_MARK: self._mark}

    def follow(self, root: subprocess.Popen[bytes]) -> None:
        self._root = root
        self._others.discard(root.pid)

    def scan(self) -> list[psutil.Process]:
        """Looks only at new processes, since asking each for its parent would disturb timings.

        It leaves out a wrapper that only waits for its init: signals would end that too soon.
        """
        if not self._root:
            return []
        pids = set(psutil.pids())
        self._others &= pids
        self._members = {pid: each for pid, each in self._members.items() if pid in pids}
        for pid in sorted(pids - self._others):
            self._place(pid, self._root.pid)
        outside = self._root.pid if self._wrapper.has_init else None
        return [each for pid, each in self._members.items() if pid != outside]

    def _place(self, pid: int, root: int) -> None:
        """One whose parent has just ended is left for the next scan."""
        if pid in self._members or pid in self._others:
            return
        with suppress(*_UNREADABLE):
            parent = (process := psutil.Process(pid)).ppid()
            if parent:
                self._place(parent, root)
            if pid == root or parent in self._members or self._is_stray(process, root):
                self._members[pid] = process
            elif not parent or parent in self._others:
                self._others.add(pid)
            if parent == root and self._wrapper.has_init:
                self._init = pid

    def _is_stray(self, process: psutil.Process, root: int) -> bool:
        with suppress(*_UNREADABLE):
            return not self._wrapper.has_init and (
                os.getsid(process.pid) == root or process.environ().get(_MARK) == self._mark
            )
        return False

    def descendants(self) -> Iterator[int]:
        return (each.pid for each in self.scan() if each.pid != self._init)

    def thread_count(self, pid: int) -> int:
        with suppress(*_UNREADABLE):
            # On Linux a process can forge the plain count, through its own name.
            process = self._members[pid]
            return len(process.threads()) if psutil.LINUX else process.num_threads()
        return 0

    def send_signal(self, number: int) -> None:
        for process in self.scan():
            with suppress(*_UNREADABLE):
                process.send_signal(number)

    def freeze(self) -> None:
        deadline, stopped = time.monotonic() + _FREEZE_SECONDS, None
        while time.monotonic() < deadline:
            self.send_signal(signal.SIGSTOP)
            if not any(_states(each) & _AWAKE for each in self.scan()):
                if stopped == self._members.keys():  # None was forked as its parent stopped.
                    return
                stopped = set(self._members)
            else:
                time.sleep(0.0001)

    def end_all(self) -> None:
        assert self._root
        deadline = time.monotonic() + _ENDING_SECONDS
        while time.monotonic() < deadline:
            self.send_signal(signal.SIGKILL)
            has_ended = self._root.poll() is not None
            if has_ended and not any(_states(each) - _ENDED for each in self.scan()):
                break
            time.sleep(0.001)
        self._root.kill()
        self._root.wait()
        self._root, self._members = None, {}

    def newest(self) -> int:
        return next(self._counter)  # Nothing tells of a process that has come and gone.

    def cpu_seconds(self) -> dict[int, float]:
        """With zombies and reaped children, or one that keeps forking would work unseen."""
        used = {}
        for process in self.scan():
            used[process.pid] = 0.0
            with suppress(*_UNREADABLE):
                used[process.pid] = sum(process.cpu_times()[:4])
        return used

    def waited_seconds(self, pid: int) -> float:
        return 0

    def kept_waiting(self, pid: int) -> float:
        return 0

    def thread_waits(self, pid: int) -> dict[str, float]:
        """An estimate: it earns no time, but has a timeout tried again with the cores to itself."""
        with suppress(*_UNREADABLE):
            process, now = self._members[pid], time.monotonic()
            used = sum(process.cpu_times()[:2])
            then, used_then, waited = self._waits.get(pid, (now, used, 0.0))
            if psutil.STATUS_RUNNING in _states(process):
                waited += (now - then) - (used - used_then)
            self._waits[pid] = now, used, max(0, waited)
            return {str(pid): waited}
        return {}

    def uses_more_memory(self, pids: list[int], megabytes: int) -> bool:
        # By thread: once a process's first thread has ended, its own figures show no memory.
        threads = [last for each in self._members.values() for last in _threads(each)[-1:]]
        # The first sum is quick, but counts files, and a page once for each fork that shares it.
        return all(sum(map(size, threads)) > megabytes << 20 for size in (_resident, _private))

    def nameless_files(self, pids: list[int]) -> Iterator[os.stat_result]:
        return self._wrapper.nameless_files(list(self._members))


def _threads(process: psutil.Process) -> list[psutil.Process]:
    """Only on Linux does each thread have a state of its own, and an id like a process's."""
    if not psutil.LINUX:
        return [process]
    found = []
    with suppress(*_UNREADABLE):
        for thread in sorted(process.threads(), key=lambda each: each.id != process.pid):
            with suppress(*_UNREADABLE):
                found.append(process if thread.id == process.pid else psutil.Process(thread.id))
    return found


def _states(process: psutil.Process) -> set[str]:
    states: set[str] = set()
    for thread in _threads(process):
        with suppress(*_UNREADABLE):
            states.add(thread.status())
    return states


def _resident(process: psutil.Process) -> int:
    with suppress(*_UNREADABLE):
        return process.memory_info().rss
    return 0


def _private(process: psutil.Process) -> int:
    """Its share of the pages that no file on a disk stands behind, where the system tells."""
    with suppress(*_UNREADABLE, AttributeError, ValueError):
        return sum(
            each.pss if each.path.startswith(_IN_MEMORY) else min(each.pss, each.anonymous)
            for each in process.memory_maps(grouped=False)
        )
    return _resident(process)
