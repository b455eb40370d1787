"""A warm process with no secrets in it. It imports modules once, then forks keepers."""

from __future__ import annotations

import gc
import os
import signal
import socket
from contextlib import suppress
from importlib import import_module

from harness.sandbox import channel, kernel
from harness.sandbox.keeper import Keeper


def main(descriptor: int, modules: list[str]) -> None:
    owner = socket.socket(fileno=descriptor)
    private_memory = _can_have_private_memory()
    for module in modules:
        # Only a head start: whoever needs a missing module reports it when importing it.
        with suppress(Exception):
            import_module(module)
    gc.freeze()  # A collection would touch, and so copy, every page of every fork.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may have ignored it.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with suppress(EOFError):
        while True:
            _, (link,) = channel.receive(owner)
            if os.fork() == 0:
                owner.close()
                Keeper(socket.socket(fileno=link), private_memory).serve()
                break
            os.close(link)
    os._exit(0)


def _can_have_private_memory() -> bool:
    """Tried in a fork, because a namespace that was only half set up cannot be left."""
    if (pid := os.fork()) == 0:
        try:
            kernel.mount_private_shared_memory()
        except OSError:
            os._exit(1)
        os._exit(0)
    return os.waitpid(pid, 0)[1] == 0
