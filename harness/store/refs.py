"""A repository's refs. One process writes them, so no lock file is needed that a crash leaves."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.files import remove, replace_file
from harness.model import digest

_PACKED_LINE = re.compile(r"^([0-9a-f]{40}) refs/(.+)$", re.MULTILINE)
_MOST_LOOSE = 2000  # Each takes a block of the disk.


class Refs:
    """Names leave out `refs/`. Those that a user has added are left as they are."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir, self._packed = git_dir, git_dir / "packed-refs"
        self._written: dict[str, str] = {}

    def point(self, name: str, commit: str) -> None:
        if self._written.get(name) != commit:
            self._replace(f"refs/{name}", f"{commit}\n")
            self._written[name] = commit
            if len(self._written) >= _MOST_LOOSE:
                self.pack()

    def read(self) -> dict[str, str]:
        return self._read_packed() | self._read_loose()

    def point_all(self, commits: Mapping[str, str]) -> None:
        """In one file, which is quick to read again however many there are."""
        packed = self._read_packed()
        if (merged := {**packed, **commits}) != packed:
            self._pack(merged)
        for name in self._loose_names():
            if name in commits:
                os.unlink(f"{self._git_dir}/refs/{name}")
        self._written.clear()

    def pack(self) -> None:
        """Moves those that `point` has written into the one file."""
        if loose := self._written.keys() & self._loose_names():
            self.point_all({name: self._written[name] for name in loose})

    def fingerprint(self) -> str:
        """It changes when a ref does."""
        packed = self._packed.stat().st_mtime_ns if self._packed.exists() else 0
        return f"{packed} {digest(repr(sorted(self._read_loose().items())).encode())}"

    def forget_attempts(self) -> None:
        packed = self._read_packed()
        self._pack({name: packed[name] for name in packed if not name.startswith("attempts/")})
        remove(self._git_dir / "refs/attempts")

    def _pack(self, commits: Mapping[str, str]) -> None:
        lines = (f"{commit} refs/{name}\n" for name, commit in sorted(commits.items()))
        self._replace(self._packed.name, "".join(lines))

    def _read_packed(self) -> dict[str, str]:
        text = self._packed.read_text(errors="surrogateescape") if self._packed.exists() else ""
        return {name: commit for commit, name in _PACKED_LINE.findall(text)}

    def _read_loose(self) -> dict[str, str]:
        commits = {}
        for name in self._loose_names():
            with suppress(OSError), open(f"{self._git_dir}/refs/{name}", "rb", 0) as file:
                commits[name] = file.read(40).decode(errors="replace")
        return commits

    def _loose_names(self) -> list[str]:
        names: list[str] = []
        for folder in ("heads", "heads/lineage", "attempts"):
            with suppress(FileNotFoundError):
                names += (
                    f"{folder}/{each}" for each in os.listdir(self._git_dir / "refs" / folder)
                )
        return names

    def _replace(self, path: str, text: str) -> None:
        content = text.encode(errors="surrogateescape")
        replace_file(f"{self._git_dir}/{path}", content, draft=f"{self._git_dir}/new-ref")
