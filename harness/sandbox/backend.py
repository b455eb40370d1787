"""What a back end provides. All else in the sandbox needs only POSIX.

`Backend` is its part in the owner. The next three are its part in each supervisor process.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from os import stat_result
from typing import Protocol

from harness.sandbox.spec import ProcessSpec


class Backend(Protocol):
    """Making one raises UserError if this machine cannot have it."""

    remedy: str  # For a user whose canary has failed.
    weaker: tuple[str, ...]  # Each promise of the manual that it keeps only in part.

    def start_supervisor(self, warm: tuple[str, ...], sockets: Sequence[int]) -> None:
        """Starts a process that runs a `Supervisor` on these. It may import `warm` beforehand."""

    def set_evaluating(self, is_evaluating: bool) -> None:
        """While an evaluation is under way, children with `low_priority` should give way."""

    def close(self) -> None: ...


class Launcher(Protocol):
    def start(self, spec: ProcessSpec, passed: list[int]) -> Child:
        """Returns once the child is confined, in a session of its own, with its rlimits set."""

    def is_owner_stopped(self) -> bool: ...


class Child(Protocol):
    """The one process that a supervisor has started, and waits for."""

    pid: int
    outputs: tuple[int, int]  # The pipes from its stdout and its stderr.
    writable: tuple[str, ...]  # Every folder in which it may write, if it is confined.
    requests: int | None  # When this descriptor can be read, the child waits for `answer`.

    def answer(self) -> None: ...

    def poll(self) -> int | None:
        """Its exit code once it has ended, which is negative for a signal."""

    def adjust_priority(self) -> None:
        """Called about ten times a second for a child with `low_priority`."""

    def close(self) -> None:
        """Called once its whole tree has ended. Leaves nothing for the next child to find."""


class ProcessTree(Protocol):
    """The processes below the supervisor. A system that does not count waits gives 0 for them."""

    def descendants(self) -> Iterator[int]: ...

    def thread_count(self, pid: int) -> int: ...

    def send_signal(self, number: int) -> None: ...

    def freeze(self) -> None:
        """Returns once they have all stopped."""

    def end_all(self) -> None:
        """Returns once they have all been killed and reaped."""

    def newest(self) -> int:
        """A number that stays the same only while no process or thread begins."""

    def cpu_seconds(self) -> dict[int, float]:
        """Of each living process, with all its threads."""

    def waited_seconds(self, pid: int) -> float:
        """How long its first thread was ready to run, but had no core."""

    def thread_waits(self, pid: int) -> dict[str, float]:
        """The same for each of its threads."""

    def kept_waiting(self, pid: int) -> float:
        """The same, if only other programs can have held it up, and else 0."""

    def uses_more_memory(self, pids: list[int], megabytes: int) -> bool: ...

    def nameless_files(self, pids: list[int]) -> Iterator[stat_result]:
        """Open files that were removed, or were made in memory."""


class Wrapper:
    """What the portable back end needs of a program that confines another.

    This one confines nothing. Making another raises UserError if this machine cannot have it.
    """

    remedy = ""
    weaker: tuple[str, ...] = ()
    has_init = False  # Whether the command becomes process 1 of a namespace, below the wrapper.

    def command(
        self, spec: ProcessSpec, python: str, files: ExitStack
    ) -> tuple[list[str], list[int]]:
        """The words that go before the command, and the descriptors that they name."""
        return [], []

    def prepare(self, spec: ProcessSpec, pid: int, files: ExitStack) -> tuple[str, ...]:
        """Before the child runs. Gives the ways to any folders that it alone can see and write."""
        return ()

    def nameless_files(self, pids: list[int]) -> Iterator[stat_result]:
        return iter(())
