"""The wrapper for Linux without a usable Landlock: a child sees only the files that it may use."""

from __future__ import annotations

import os
import resource
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress

import psutil

from harness.errors import UserError
from harness.sandbox.backend import Wrapper
from harness.sandbox.child import most_data_bytes
from harness.sandbox.linux import mounts, seccomp, tree
from harness.sandbox.spec import ProcessSpec

_ISOLATION = """--die-with-parent --unshare-pid --as-pid-1 --unshare-ipc --cap-drop ALL
    --proc /proc --dev /dev --tmpfs /dev/shm"""


class Bubblewrap(Wrapper):
    remedy = "Install the package bubblewrap, and let it make user namespaces"
    has_init = True

    def __init__(self) -> None:
        if sys.platform != "linux" or not seccomp.is_supported():
            raise UserError("sandbox", "bubblewrap needs Linux on x86-64 or ARM64", self.remedy)
        if not (program := shutil.which("bwrap")):
            raise UserError("sandbox", "bwrap is not installed", self.remedy)
        self._program = os.path.abspath(program)
        self.weaker = (
            "what has the network has no Unix sockets, which multiprocessing.Manager needs",
            "a Unix socket in a readable folder can be reached, unless it was listed beforehand",
            *(["root can change the mode of /dev/null and its kind"] if os.getuid() == 0 else []),
        )

    def command(
        self, spec: ProcessSpec, python: str, files: ExitStack
    ) -> tuple[list[str], list[int]]:
        permissions = spec.permissions
        assert permissions
        # The network brings the machine's abstract sockets with it, and no mount can hide those.
        sockets = None if permissions.network else _machine_sockets()
        program = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        program.write(seccomp.for_namespaces(permissions, has_unix_sockets=sockets is not None))
        program.seek(0)
        words = [self._program, *_ISOLATION.split(), "--seccomp", str(program.fileno())]
        words += [] if permissions.network else ["--unshare-net"]
        tmp, rules, links = mounts.plan(spec, python, sockets or [])
        words += ["--bind", tmp, mounts.TMP] if tmp else []
        sealed = ["/", "/dev", *([] if permissions.devices else ["/proc"])]  # CUDA writes there.
        for path, access in rules.items():
            if access != "deny":
                words += ["--bind-try" if access == "write" else "--ro-bind-try", path, path]
            elif os.path.isdir(path):
                words += ["--tmpfs", path]
                sealed.append(path)
            elif os.path.exists(path):
                words += ["--ro-bind", os.devnull, path]  # Such a mount lets no device be opened.
        if permissions.devices:  # Root needs no capability to change the kernel's settings.
            words += ["--ro-bind", "/proc/sys", "/proc/sys"]
        for device in permissions.devices:
            words += ["--dev-bind-try", device, device]
        for place, target in links.items():
            words += ["--symlink", target, place]
        words += [word for path in sealed for word in ("--remount-ro", path)]
        return [*words, "--"], [program.fileno()]

    def prepare(self, spec: ProcessSpec, pid: int, files: ExitStack) -> tuple[str, ...]:
        with suppress(psutil.Error):
            if most := most_data_bytes(spec):
                process = psutil.Process(pid)
                process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + most,) * 2)
        if spec.limits.memory_mb:
            tree.offer_to_oom_killer(pid)
        with suppress(OSError):
            shared = os.open(f"/proc/{pid}/root/dev/shm", os.O_RDONLY)
            files.callback(os.close, shared)
            return (f"/proc/self/fd/{shared}",)
        return ()

    def nameless_files(self, pids: list[int]) -> Iterator[os.stat_result]:
        return tree.nameless_files(pids)


def _machine_sockets() -> list[str] | None:
    """A read-only mount does not keep a process from connecting. None if they are not known."""
    try:
        with open("/proc/net/unix", "rb") as table:
            names = {os.fsdecode(line.split(None, 7)[-1].rstrip(b"\n")) for line in table}
    except OSError:
        return None
    return [os.path.realpath(each) for each in names if each.startswith("/") and _is_socket(each)]


def _is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.stat(path).st_mode)
    return False
