"""The processes below this one. A keeper adopts orphans, so a daemon cannot leave the tree."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import suppress


def descendants() -> Iterator[int]:
    parents = [os.getpid()]
    while parents:
        parent = parents.pop()
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                with open(f"/proc/{parent}/task/{thread}/children") as file:
                    children = [int(each) for each in file.read().split()]
                parents += children
                yield from children


def send_signal(number: int) -> None:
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


def kilobytes(pid: int | str, file: str, *fields: str) -> int:
    """The sum of some fields of a file in /proc."""
    with suppress(OSError), open(f"/proc/{pid}/{file}", errors="replace") as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith(fields))
    return 0


def uses_more_memory(pids: list[int], megabytes: int) -> bool:
    # The first sum is quick, but counts a page once for each fork that shares it.
    return all(
        sum(kilobytes(pid, *source) for pid in pids) > megabytes * 1024
        for source in (("status", "RssAnon", "RssShmem"), ("smaps_rollup", "Pss_Anon", "Pss_Shmem"))
    )
