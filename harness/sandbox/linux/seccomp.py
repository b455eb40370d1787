"""A system call filter for what Landlock lets through: sockets, file modes, other processes.

A child calls `install`. What the filter cannot judge alone goes to its supervisor's `Broker`.
"""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from functools import cache

from harness.sandbox.linux import kernel, landlock
from harness.sandbox.spec import Permissions

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# Name: number on x86_64, number on aarch64.
_TABLE = {
    "seccomp": (317, 277), "socket": (41, 198), "socketpair": (53, 199), "ioctl": (16, 29),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "utimensat": (280, 88), "utime": (132, None), "utimes": (235, None), "futimesat": (261, None),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "truncate": (76, 45), "open": (2, None), "openat": (257, 56), "openat2": (437, 437),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "pidfd_send_signal": (424, 424), "prlimit64": (302, 261),
    "setpriority": (141, 140), "ioprio_set": (251, 30), "sched_setaffinity": (203, 122),
    "sched_setscheduler": (144, 119), "sched_setparam": (142, 118), "sched_setattr": (314, 274),
    "io_uring_setup": (425, 425), "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195),
    "msgget": (68, 186), "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187),
    "semget": (64, 190), "semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192),
    "mq_open": (240, 180), "mq_unlink": (241, 181), "add_key": (248, 217),
    "request_key": (249, 218), "keyctl": (250, 219), "unshare": (272, 97), "setns": (308, 268),
    "bpf": (321, 280), "perf_event_open": (298, 241), "syslog": (103, 116),
    "fallocate": (285, 47), "clone": (56, 220), "clone3": (435, 435),
    "bind": (49, 200), "listen": (50, 201), "connect": (42, 203),
    "link": (86, None), "linkat": (265, 37), "unlink": (87, None), "unlinkat": (263, 35),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
}  # fmt: skip
_FIRST_UNREVIEWED = 463  # Later calls set attributes in new ways; x32 calls are above it too.

_ABSENT = """io_uring_setup shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semctl
    semtimedop mq_open mq_unlink add_key request_key keyctl unshare setns bpf
    syslog utime utimes futimesat ioprio_set clone3"""
_XATTRS = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
_OWNERS = "chown fchown lchown fchownat"
FILE_CALLS = "chmod fchmod fchmodat fchmodat2 utimensat"
RENAMES = "rename renameat renameat2"
LINKS = "link linkat unlink unlinkat"
OPENS = {"open": 1, "openat": 2}  # Which argument has the flags.
_SCHEDULING = "prlimit64 sched_setaffinity sched_setscheduler sched_setparam sched_setattr"
_SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
# TIOCSTI, FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR.
_HARMFUL_IOCTLS = (0x5412, 0x40086602, 0x401C5820)

_ALLOW, _ASK_SUPERVISOR, _FAIL, _KILL = 0x7FFF0000, 0x7FC00000, 0x50000, 0x80000000
_REFUSE, _ABSENCE = _FAIL | errno.EACCES, _FAIL | errno.ENOSYS
_NEW_LISTENER, _CLONE_NEWUSER = 8, 0x10000000

_INTERNET = (socket.AF_INET, socket.AF_INET6, 16)  # The last is netlink, which lists addresses.
_CONNECTED = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
_EVERY_PROCESS, _WHOLE_CGROUP = 0xFFFFFFFF, 4  # As perf_event_open is told of them.


def is_supported() -> bool:
    return os.uname().machine in _ARCHITECTURES


@cache
def numbers() -> dict[str, int]:
    column = _ARCHITECTURES[os.uname().machine][0]
    return {name: number for name, row in _TABLE.items() if (number := row[column]) is not None}


def prepare(permissions: Permissions, has_namespaces: bool) -> None:
    """Compiles the filter once, for every fork to come."""
    _program(permissions, has_namespaces, _ASK_SUPERVISOR)


def install(permissions: Permissions, has_namespaces: bool) -> int | None:
    """Filters this process for good. Gives the descriptor on which its supervisor is asked."""
    try:
        return _load(_program(permissions, has_namespaces, _ASK_SUPERVISOR), _NEW_LISTENER)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
    # Something above us (WSL does this) holds the one listener, so every answer is no.
    _load(_program(permissions, has_namespaces, _FAIL | errno.EPERM), 0)
    return None


def _load(code: bytes, flags: int) -> int:
    address = ctypes.cast(ctypes.c_char_p(code), ctypes.c_void_p).value
    program = struct.pack("HP", len(code) // 8, address)
    return kernel.syscall(numbers()["seccomp"], 1, flags, program)


def for_namespaces(permissions: Permissions, has_unix_sockets: bool) -> bytes:
    """A filter that asks no one, for a child whose namespaces hide other files and processes."""
    rules = _rules(permissions, _ALLOW if has_unix_sockets else _REFUSE)
    rules[f"{_SIGNALS} {_SCHEDULING}"] = _when(0, (1,), _FAIL | errno.EPERM, _ALLOW)  # Its init.
    return _compile(rules)


def _rules(permissions: Permissions, for_unix_socket: int) -> dict[str, bytes]:
    unix = _step(0x15, socket.AF_UNIX, yes=1) + _give(_REFUSE)
    if permissions.devices:  # CUDA does not start without a packet socket, which few services use.
        unix += _if(1, (socket.SOCK_SEQPACKET,), _ALLOW, mask=0xF)
    unix += _when(1, (socket.SOCK_STREAM,), for_unix_socket, _REFUSE, mask=0xF)
    # The kernel lets it measure only those single processes that it could trace: its own.
    perf = _if(1, (_EVERY_PROCESS,), _REFUSE) + _when(4, (0,), _ALLOW, _REFUSE, mask=_WHOLE_CGROUP)
    return {
        _ABSENT: _give(_ABSENCE),
        _XATTRS: _give(_FAIL | errno.ENOTSUP),
        _OWNERS: _give(_FAIL),  # Succeeds and does nothing: tar and cp insist on it as root.
        "socket": _if(0, _INTERNET if permissions.network else (), _ALLOW) + unix,
        "clone": _when(0, (0,), _ALLOW, _REFUSE, mask=_CLONE_NEWUSER),
        # Other modes reserve space past the limit on a file's size.
        "fallocate": _when(1, (0,), _ALLOW, _FAIL | errno.ENOTSUP),
        "socketpair": _when(1, _CONNECTED, _ALLOW, _REFUSE, mask=0xF),
        "ioctl": _when(1, _HARMFUL_IOCTLS, _REFUSE, _ALLOW),
        "perf_event_open": perf if permissions.may_profile else _give(_ABSENCE),
    }


@cache
def _program(permissions: Permissions, has_namespaces: bool, ask: int) -> bytes:
    # Unix sockets lead to Docker, the SSH agent and the like, so only the supervisor makes them.
    rules = _rules(permissions, for_unix_socket=ask)
    rules[FILE_CALLS + " setpriority"] = _give(ask)
    rules[_SCHEDULING] = _when(0, (0,), _ALLOW, ask)
    if can_ask := ask == _ASK_SUPERVISOR:
        rules["bind listen connect"] = _give(ask)
    if asks_for_devices := can_ask and not has_namespaces:
        rules["link unlink"] = _give(ask)
        if "link" not in numbers():  # Else the C library does not use these for it.
            rules["linkat unlinkat"] = _give(ask)
    if landlock.abi() < 6:
        rules |= {_SIGNALS: _give(ask), "pidfd_send_signal": _give(_ABSENCE)}
    if landlock.abi() < 3:
        rules |= {"truncate": _give(_REFUSE), "openat2": _give(_ABSENCE)}
    if landlock.abi() < 2 and can_ask:  # It refuses every rename between folders.
        rules[RENAMES] = _give(ask)
    for name, flags in OPENS.items():
        checks = b""
        if landlock.abi() < 3:
            checks += _if(flags, (os.O_TRUNC,), _REFUSE, os.O_TRUNC | os.O_ACCMODE)
        if permissions.devices and can_ask:
            checks += _if(flags, (os.O_WRONLY, os.O_RDWR), ask, os.O_ACCMODE)
        elif asks_for_devices:
            checks += _if(flags, (os.O_RDWR,), ask, os.O_ACCMODE)
        if checks:
            rules[name] = checks + _give(_ALLOW)
    return _compile(rules)


def _compile(rules: dict[str, bytes]) -> bytes:
    architecture = _ARCHITECTURES[os.uname().machine][1]
    code = _step(0x20, 4) + _step(0x15, architecture, yes=1) + _give(_KILL)
    code += _step(0x20, 0) + _step(0x35, _FIRST_UNREVIEWED, no=1) + _give(_ABSENCE)
    for names, body in rules.items():
        for name in filter(numbers().__contains__, names.split()):
            code += _step(0x15, numbers()[name], no=len(body) // 8) + body
    return code + _give(_ALLOW)


def _step(operation: int, operand: int, yes: int = 0, no: int = 0) -> bytes:
    return struct.pack("HBBI", operation, yes, no, operand)


def _give(action: int) -> bytes:
    return _step(0x06, action)


def _if(argument: int, values: tuple[int, ...], then: int, mask: int = 0xFFFFFFFF) -> bytes:
    code = _step(0x20, 16 + 8 * argument) + _step(0x54, mask)
    return code + b"".join(_step(0x15, value, no=1) + _give(then) for value in values)


def _when(
    argument: int, values: tuple[int, ...], then: int, otherwise: int, mask: int = 0xFFFFFFFF
) -> bytes:
    return _if(argument, values, then, mask) + _give(otherwise)
