"""The `ProcessTree` on Linux, from /proc. A supervisor adopts orphans, so none can leave it."""

from __future__ import annotations

import os
import signal
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from harness.sandbox.child import LOWEST_PRIORITY

_FREEZE_SECONDS, _LINGER_SECONDS = 2, 1


def descendants() -> Iterator[int]:
    parents = [os.getpid()]
    while parents:
        parent = parents.pop()
        for thread in threads(parent):
            children = [int(each) for each in _read(parent, f"task/{thread}/children").split()]
            parents += children
            yield from children


def threads(pid: int) -> list[str]:
    with suppress(OSError):
        return os.listdir(f"/proc/{pid}/task")
    return []


def thread_count(pid: int) -> int:
    return len(threads(pid))


def send_signal(number: int) -> None:
    if os.getpid() == 1:  # Of a namespace of our own, where -1 is the whole tree in one step.
        with suppress(ProcessLookupError):
            os.kill(-1, number)
        return
    for pid in descendants():
        with suppress(OSError):
            # Each child leads a session, so its group holds nothing but descendants. A whole
            # group at once also catches a process that keeps forking to change its id.
            group = os.getpgid(pid)
            if number == signal.SIGKILL and group != os.getpgrp():
                os.killpg(group, number)
            os.kill(pid, number)


def end_all() -> None:
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                send_signal(signal.SIGKILL)
                os.waitpid(-1, 0)


def freeze() -> None:
    """Returns once every thread has stopped, or is waiting in the kernel and then will."""
    deadline = time.monotonic() + _FREEZE_SECONDS
    while time.monotonic() < deadline:
        send_signal(signal.SIGSTOP)
        if not any(_states(pid) & {b"R", b"S"} for pid in descendants()):
            return
        time.sleep(0.0001)


def cpu_seconds() -> dict[int, float]:
    used = {}
    for pid in descendants():
        with suppress(OSError):
            if _states(pid) - {b"Z", b"X", b""}:
                used[pid] = time.clock_gettime(~pid << 3 | 2)  # As clock_getcpuclockid gives it.
    return used


def waited_seconds(pid: int | str) -> float:
    """How long a thread was ready to run, but had no core."""
    return int((_read(pid, "schedstat") or b"0 0").split()[1]) / 1e9


def thread_waits(pid: int) -> dict[str, float]:
    return {each: waited_seconds(f"{pid}/task/{each}") for each in threads(pid)}


def newest() -> int:
    """The id that was given out last. While it stays, no process or thread has begun."""
    with open("/proc/loadavg", "rb") as file:
        return int(file.read().split()[-1])


def kept_waiting(pid: int) -> float:
    """By other programs, for certain: one with threads or children could hold itself up."""
    return waited_seconds(pid) if newest() == pid else 0


def nameless_files(pids: list[int]) -> Iterator[os.stat_result]:
    for pid in (os.getpid(), *pids):  # The broker may hold a child's shared memory.
        with suppress(OSError):
            for number in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    status = os.stat(f"/proc/{pid}/fd/{number}")
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink and number != "0":
                        yield status


def offer_to_oom_killer(pid: int | str) -> None:
    """If the machine runs short of memory, the kernel should end this and not the driver."""
    with suppress(OSError), open(f"/proc/{pid}/oom_score_adj", "wb", buffering=0) as file:
        file.write(b"1000")


def memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        return os.pread(file.fileno(), size, address)


def descriptor_flags(pid: int, number: int) -> int:
    return int(_about_descriptor(pid, number, b"flags:"), 8)


def mount_of(descriptor: int) -> int:
    return int(_about_descriptor("self", descriptor, b"mnt_id:"))


def _about_descriptor(pid: int | str, number: int, field: bytes) -> bytes:
    return (_read(pid, f"fdinfo/{number}").partition(field)[2] or b"0").split()[0]


def kilobytes(pid: int | str, file: str, *fields: bytes) -> int:
    """The sum of some fields of a file in /proc."""
    # Bytes, split at \n alone: a process chooses its own name, and could forge a line with \r.
    lines = _read(pid, file).split(b"\n")
    return sum(int(line.split()[1]) for line in lines if line.startswith(fields))


def uses_more_memory(pids: list[int], megabytes: int) -> bool:
    def is_over(file: str, *fields: bytes) -> bool:
        # By thread: once a process's first thread has ended, its own files show no memory.
        sizes = (
            kilobytes(pid, f"task/{each}/{file}", *fields)
            for pid in pids
            for each in threads(pid)[-1:]
        )
        return sum(sizes) > megabytes * 1024

    # The first sum is quick, but counts a page once for each fork that shares it.
    return is_over("status", b"RssAnon", b"RssShmem") and is_over(
        "smaps_rollup", b"Pss_Anon", b"Pss_Shmem"
    )


def state(stat_file: bytes) -> bytes:
    return stat_file.rpartition(b") ")[2][:1]


class Autogroups:
    """Linux shares the cores equally among the groups that `setsid` begins, whatever `nice` says.

    A group has a priority of its own. It is lowered only during evaluations, since it then yields
    to every program on the machine.
    """

    def __init__(self, evaluating: int) -> None:
        self._evaluating = evaluating  # The file that `LandlockBackend.set_evaluating` writes.
        self._lowered: set[int] = set()
        self._until = 0.0

    def adjust(self) -> None:
        if os.pread(self._evaluating, 1, 0) == b"1":
            self._until = time.monotonic() + _LINGER_SECONDS
        is_low = time.monotonic() < self._until
        if not (is_low or self._lowered):
            return
        groups = set()
        for pid in descendants():
            # An ordinary user may change ten groups a second. The others wait for the next call.
            with suppress(OSError):
                groups.add(group := os.getsid(pid))
                if is_low and group not in self._lowered and b"R" in _states(pid):
                    _set_priority(pid, LOWEST_PRIORITY)
                    self._lowered.add(group)
                elif not is_low and group in self._lowered:
                    _set_priority(pid, 0)
                    self._lowered.remove(group)
        self._lowered &= groups


def _set_priority(pid: int, nice: int) -> None:
    with open(f"/proc/{pid}/autogroup", "r+b", buffering=0) as file:
        file.write(b"%d" % nice)


def _states(pid: int) -> set[bytes]:
    return {state(_read(pid, f"task/{each}/stat")) for each in threads(pid)}


def _read(pid: int | str, file: str) -> bytes:
    with suppress(OSError), open(f"/proc/{pid}/{file}", "rb", 0) as opened:
        return opened.read()
    return b""
