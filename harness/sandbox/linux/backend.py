"""The owner's part of the Linux back end: one fork server for each set of warm modules."""

import os
import socket
import subprocess
import sys
import weakref
from collections.abc import Sequence

from harness.errors import UserError
from harness.sandbox import system
from harness.sandbox.linux import kernel, landlock, seccomp
from harness.sandbox.supervisor import send

_FORK_SERVER = "harness.sandbox.linux.forkserver"


class LandlockBackend:
    remedy = "Use Linux with Landlock switched on, on x86-64 or ARM64"
    weaker: tuple[str, ...] = ()

    def __init__(self, python: str, confines: bool) -> None:
        if sys.platform != "linux":
            raise UserError("sandbox", "landlock needs Linux", "Leave --sandbox out")
        if confines and not (seccomp.is_supported() and landlock.abi()):
            raise UserError("sandbox", "this kernel offers no Landlock", self.remedy)
        self._python, self._confines = python, confines
        self._servers: dict[tuple[str, ...], tuple[subprocess.Popen[bytes], socket.socket]] = {}
        self._evaluating = kernel.memory_file("evaluating")  # Every supervisor can read it.
        weakref.finalize(self, os.close, self._evaluating)

    def start_supervisor(self, warm: tuple[str, ...], sockets: Sequence[int]) -> None:
        if warm not in self._servers:
            self._servers[warm] = self._start_server(warm)
        send(self._servers[warm][1], self._confines, sockets)

    def set_evaluating(self, is_evaluating: bool) -> None:
        os.pwrite(self._evaluating, b"%d" % is_evaluating, 0)

    def close(self) -> None:
        for process, link in self._servers.values():
            link.close()
            process.kill()
            process.wait()

    def _start_server(self, warm: tuple[str, ...]) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        # The status goes as an open file, since a supervisor's /proc may not show its owner.
        with theirs, open("/proc/self/stat", "rb") as status:
            passed = [theirs.fileno(), status.fileno(), self._evaluating]
            return system.spawn(self._python, [_FORK_SERVER, *passed, *warm], passed), ours
