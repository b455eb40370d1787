"""The Linux calls that Python does not wrap."""

from __future__ import annotations

import ctypes
import os
import struct

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 36, 38
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_REC_SLAVE = 0x4000 | 0x80000
SHARED_MEMORY = "/dev/shm"


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *arguments: object) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return checked(libc.syscall(ctypes.c_long(number), *words))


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


def mount_private_shared_memory() -> None:
    """`multiprocessing` needs /dev/shm, and the machine's own would be a way in and out."""
    user, group = os.getuid(), os.getgid()
    if libc.unshare(_CLONE_NEWNS) < 0:
        checked(libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS))
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    checked(libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC_SLAVE), None))
    place = SHARED_MEMORY.encode()
    checked(libc.mount(b"tmpfs", place, b"tmpfs", ctypes.c_ulong(0), b"size=1g"))
