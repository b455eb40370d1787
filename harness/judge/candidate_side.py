"""The candidate's process: answers calls. Nothing here is trusted once its code has loaded."""

from __future__ import annotations

import errno
import os
import socket
from _thread import allocate_lock  # `threading` would add a hook to every fork.
from contextlib import suppress
from functools import reduce
from typing import Any

from harness.judge import loading, wire
from harness.judge.link import Link


def main(connection: socket.socket) -> None:
    link, pid = Link(connection), os.getpid()
    one_at_a_time = allocate_lock()
    loading.prepare(int(os.environ["HARNESS_SEED"]))

    def proxy(index: int) -> wire.Function:
        def call_back(*args: Any, **kwargs: Any) -> Any:
            with one_at_a_time:
                link.send(("callback", index, args, kwargs))
                return link.receive(proxy)[1]

        return call_back

    with suppress(EOFError):
        while True:
            _, target, args, kwargs = link.receive(proxy)
            reply = _call(target, args, kwargs)
            if os.getpid() != pid:  # The candidate forked, and the copy came back too.
                return
            try:
                link.send(reply)
            except wire.TooDeep:
                link.send(("unusable", "it is nested past limits.reply_depth"))
            except wire.WireError as error:
                link.send(("unusable", str(error)))


def _call(target: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Any]:
    path, _, name = target.rpartition(":")
    try:
        function: Any = reduce(getattr, name.split("."), loading.load(path))
        return "returned", function(*args, **kwargs)
    except MemoryError:
        return "over", "memory_mb"
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (errno.EFBIG, errno.ENOMEM):
            return "over", "disk_mb" if error.errno == errno.EFBIG else "memory_mb"
        return "raised", loading.describe(error)
