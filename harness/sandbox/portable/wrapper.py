"""What the portable back end needs of a program that confines another."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from os import stat_result

from harness.sandbox.spec import ProcessSpec


class Wrapper:
    """This one confines nothing. Making another raises UserError if this machine cannot have it."""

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
