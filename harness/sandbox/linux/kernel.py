"""The Linux calls that Python does not wrap: privileges, namespaces and files in memory."""

from __future__ import annotations

import ctypes
import os
import struct
from contextlib import suppress

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 36, 38
_MFD_CLOEXEC = 1
MOUNTS, _USERS, _PIDS = 0x20000, 0x10000000, 0x20000000
_MS_REC_SLAVE, _MS_REC_BIND, _MS_NOSUID_NODEV_NOEXEC = 0x84000, 0x5000, 14
_MOUNT_SETATTR, _AT_RECURSIVE, _READ_ONLY_NO_DEVICES = 442, 0x8000, 5
SHARED_MEMORY, TERMINALS, NEW_TERMINAL = "/dev/shm", "/dev/pts", "/dev/ptmx"


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *arguments: object) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return checked(libc.syscall(ctypes.c_long(number), *words))


def memory_file(name: str) -> int:
    return checked(libc.memfd_create(name.encode(), _MFD_CLOEXEC))  # Conda's `os` lacks it.


def _prctl(option: int, value: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, 9)


def drop_privileges() -> None:
    """Root keeps its user id but no capability, and `exec` cannot bring one back."""
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    checked(libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))


def available_namespaces() -> int:
    """For `enter_namespaces`. Tried in a fork: a half-made namespace cannot be left."""
    for kinds in (MOUNTS | _PIDS, MOUNTS):
        if (pid := os.fork()) == 0:
            try:
                enter_namespaces(kinds)
            except OSError:
                os._exit(1)
            os._exit(0)
        if os.waitpid(pid, 0)[1] == 0:
            return kinds
    return 0


def enter_namespaces(kinds: int) -> None:
    """Gives this process and its children a /dev/shm, terminals and a /proc of their own.

    With a process namespace, this returns in a fork that is its process 1.
    """
    user, group = os.getuid(), os.getgid()
    if libc.unshare(kinds) < 0:
        checked(libc.unshare(_USERS | kinds))
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{user} {user} 1")
        _write("/proc/self/gid_map", f"{group} {group} 1")
    if kinds & _PIDS and (pid := os.fork()):
        os._exit(bool(os.waitpid(pid, 0)[1]))
    mount("none", "/", _MS_REC_SLAVE)
    # `multiprocessing` needs it, and the machine's own would be a way in and out.
    mount("tmpfs", SHARED_MEMORY, options="size=1g")
    mount("devpts", TERMINALS, options="newinstance,ptmxmode=0666")
    if kinds & _PIDS:
        mount("proc", "/proc", _MS_NOSUID_NODEV_NOEXEC)
        _scatter_ids()


def mount(source: str, place: str, flags: int = 0, options: str = "") -> None:
    """A new file system's source is also its type."""
    name, target = os.fsencode(source), os.fsencode(place)
    checked(libc.mount(name, target, name, ctypes.c_ulong(flags), options.encode()))


def bind(source: str, place: str) -> None:
    mount(source, place, _MS_REC_BIND)


def make_read_only(place: str, with_mounts_below: bool) -> None:
    change = struct.pack("4Q", _READ_ONLY_NO_DEVICES, 0, 0, 0)
    flags = _AT_RECURSIVE * with_mounts_below
    syscall(_MOUNT_SETATTR, -1, os.fsencode(place), flags, change, len(change))


def _scatter_ids() -> None:
    """Programs name locks after their id, so sessions side by side must not all count from 2."""
    with suppress(OSError), open("/proc/sys/kernel/pid_max") as file:
        half = int(file.read()) // 2
        first = half + int.from_bytes(os.urandom(4), "little") % half
        _write("/proc/sys/kernel/ns_last_pid", str(first))


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
