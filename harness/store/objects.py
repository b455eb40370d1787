"""How git spells an object. Commits and a worktree's index must agree on it."""

import hashlib

from harness.model import File

FOLDER_MODE = 0o40000


def mode_of(file: File) -> int:
    return 0o100755 if file.executable else 0o100644


def with_header(kind: bytes, data: bytes) -> bytes:
    return b"%b %d\0%b" % (kind, len(data), data)


def sha1(data: bytes) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).digest()
