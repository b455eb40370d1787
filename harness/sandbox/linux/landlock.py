"""Turns `Permissions` into a Landlock ruleset: which files may be read and written."""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from harness.sandbox.linux.kernel import NEW_TERMINAL, TERMINALS, syscall
from harness.sandbox.spec import Permissions

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES, _TRUNCATE, _IOCTL_DEV = 1 << 6 | 1 << 11, 1 << 14, 1 << 15
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_SCOPE_SOCKETS_AND_SIGNALS = 3
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")


@cache
def abi() -> int:
    """The latest version of Landlock that works here, or 0.

    It is tried and not asked for, since RHEL 9.7 claims version 6 and refuses its scopes.
    """
    for version in range(6, 0, -1):
        with suppress(OSError):
            os.close(_create(version))
            return version
    return 0


def _rights(version: int) -> int:
    return (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1


def _create(version: int) -> int:
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if version >= 6 else 0
    attributes = struct.pack("QQQ", _rights(version), 0, scopes)
    return syscall(_CREATE_RULESET, attributes, len(attributes), 0)


def build(permissions: Permissions, has_terminals: bool) -> int:
    """Gives the descriptor of a ruleset, which any number of processes can `enter`."""
    handled, ruleset = _rights(abi()), _create(abi())
    devices = (*_DEVICES, *permissions.devices, *((NEW_TERMINAL, TERMINALS) * has_terminals))
    rules = [rule for path in permissions.read for rule in _carve(path, permissions.deny)]
    rules += [(path, handled & ~_MAKE_DEVICES) for path in permissions.write]
    rules += [(path, _FILE_RIGHTS | _READ_DIR) for path in devices]
    for path, rights in rules:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        mode = os.fstat(descriptor).st_mode
        rights &= handled if stat.S_ISDIR(mode) else handled & _FILE_RIGHTS
        # A link is judged by where it leads, so it needs no rule.
        if rights and not stat.S_ISLNK(mode):
            syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    return ruleset


def enter(ruleset: int) -> None:
    syscall(_RESTRICT_SELF, ruleset, 0)


def _carve(path: str, deny: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    """Landlock only allows, so a folder that holds a denied path is allowed entry by entry."""
    if path in deny:
        return
    below = tuple(each for each in deny if each.startswith(path.rstrip("/") + "/"))
    if not below:
        yield path, _READ
    elif os.path.isdir(path) and os.access(path, os.R_OK):
        yield path, _READ_DIR  # Python lists a folder to import from it.
        for name in os.listdir(path):
            yield from _carve(os.path.join(path, name), below)
