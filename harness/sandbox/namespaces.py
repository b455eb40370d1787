"""Where the machine allows it, a keeper's children get a /dev/shm and a /proc of their own."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress

from harness.sandbox.kernel import checked, libc

MOUNTS, _USERS, _PIDS = 0x20000, 0x10000000, 0x20000000
_MS_REC_SLAVE, _MS_NOSUID_NODEV_NOEXEC = 0x4000 | 0x80000, 14
SHARED_MEMORY = "/dev/shm"


def available() -> int:
    """What `enter` can be given. Tried in a fork: a half-made namespace cannot be left."""
    for kinds in (MOUNTS | _PIDS, MOUNTS):
        if (pid := os.fork()) == 0:
            try:
                enter(kinds)
            except OSError:
                os._exit(1)
            os._exit(0)
        if os.waitpid(pid, 0)[1] == 0:
            return kinds
    return 0


def enter(kinds: int) -> None:
    """With a process namespace, this returns in a fork that is its process 1."""
    user, group = os.getuid(), os.getgid()
    if libc.unshare(kinds) < 0:
        checked(libc.unshare(_USERS | kinds))
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{user} {user} 1")
        _write("/proc/self/gid_map", f"{group} {group} 1")
    if kinds & _PIDS and (pid := os.fork()):
        os._exit(bool(os.waitpid(pid, 0)[1]))
    checked(libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC_SLAVE), None))
    # `multiprocessing` needs it, and the machine's own would be a way in and out.
    checked(libc.mount(b"tmpfs", SHARED_MEMORY.encode(), b"tmpfs", ctypes.c_ulong(0), b"size=1g"))
    if kinds & _PIDS:
        flags = ctypes.c_ulong(_MS_NOSUID_NODEV_NOEXEC)
        checked(libc.mount(b"proc", b"/proc", b"proc", flags, None))
        _scatter_ids()


def _scatter_ids() -> None:
    """Programs name locks after their id, so sessions side by side must not all count from 2."""
    with suppress(OSError), open("/proc/sys/kernel/pid_max") as file:
        half = int(file.read()) // 2
        first = half + int.from_bytes(os.urandom(4), "little") % half
        _write("/proc/sys/kernel/ns_last_pid", str(first))


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
