"""What a confined process is given and held to, and how it ended."""

from __future__ import annotations

import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.files import Links

REDACTED = "[redacted]"


@dataclass(frozen=True)
class Permissions:
    """Real paths. `deny` is carved out of the paths above it, and yields to those below it."""

    read: tuple[str, ...]
    write: tuple[str, ...]
    deny: tuple[str, ...] = ()
    network: bool = False
    devices: tuple[str, ...] = ()
    named: tuple[str, ...] = ()  # Other names, through links, by which it knows those paths.
    tmp: str | None = None  # An empty one of its folders, which it sees as /tmp where that can be.
    may_profile: bool = False  # Whether it may use the kernel's performance counters.


def access_rules(permissions: Permissions) -> dict[str, str]:
    """Paths with "read", "write" or "deny". A later rule overrides those for the folders above."""
    access = dict.fromkeys(permissions.read, "read") | dict.fromkeys(permissions.deny, "deny")
    access |= dict.fromkeys(permissions.write, "write")
    rules: dict[str, str] = {}
    for path in sorted(access):
        above = access_to(path, rules)
        if above not in (access[path], "write"):
            rules[path] = access[path]
    return rules


def access_to(path: str, rules: dict[str, str]) -> str:
    while path and path not in rules:
        path = path.rpartition("/")[0]
    return rules.get(path or "/", "deny")


@dataclass(frozen=True)
class ProcessLimits:
    seconds: float | None = None
    idle_seconds: float | None = None
    memory_mb: int | None = None
    output_mb: float | None = None
    disk_mb: int | None = None
    processes: int | None = None
    excused_seconds: float = 0  # The most time without a core that `seconds` does not count.
    disk_since: float = 0  # Files that changed after this time count toward `disk_mb`.


@dataclass(frozen=True)
class ProcessSpec:
    cwd: str
    env: dict[str, str]
    permissions: Permissions | None  # None runs it unconfined.
    limits: ProcessLimits = field(default_factory=ProcessLimits)
    argv: tuple[str, ...] = ()
    entry: str = ""  # In place of argv, a warm module whose `main` gets the passed descriptor.
    low_priority: bool = False  # It gets only the cores that evaluations leave free.
    stdin: bytes = b""
    terminal: bool = False  # The passed descriptor is a terminal, for all three streams.
    is_connected: bool = False  # The two passed descriptors are its standard input and output.
    keep_bytes: int = 16_384  # Of each stream; the middle is cut.
    log: str | None = None  # Receives the output as it comes.
    busy: str | None = None  # While this file exists, silence does not count as idleness.
    record: str | None = None  # Receives the ProcessResult, even if the owner has died.
    secrets: tuple[str, ...] = ()  # Kept out of the record. Longest first.
    last_words: bytes | None = None  # A pattern of output after which the work is done.
    grace_seconds: float = 0  # Between SIGINT and SIGKILL.


@dataclass(frozen=True)
class ProcessResult:
    returncode: int
    stdout: str
    stderr: str
    seconds: float
    # A field of ProcessLimits, "last_words" or "stopped"; None when it ended by itself.
    ended_by: str | None = None
    excused_seconds: float = 0
    waited_seconds: float = 0  # For a core, summed over its threads.
    stalled_seconds: float = 0  # While the machine was frozen or asleep, or the owner stopped.
    cpu_seconds: float = 0  # Of all its processes that were waited for.


@dataclass(frozen=True)
class Runtime:
    """What a problem's processes get besides its files: an interpreter, data and dependencies."""

    python: str = sys.executable
    read: tuple[Path, ...] = ()  # What that interpreter needs, dependencies and caches.
    # Folders of the seed from which the interpreter imports, since it is installed editable.
    installed: tuple[str, ...] = ()
    data: dict[str, Path] = field(default_factory=dict)  # By the path of its link.
    hidden_data: dict[str, Path] = field(default_factory=dict)  # For the evaluator alone.
    deny: tuple[Path, ...] = ()
    gpu: bool = False
    dependencies: Links = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)  # They lead tools to the caches.

    @property
    def links(self) -> Links:
        """What every copy of the program holds besides its files."""
        return {**self.dependencies, **self.data}


class OutputBuffer:
    """Collects a stream in bounded memory, by cutting its middle."""

    def __init__(self, keep_bytes: int) -> None:
        self.size = 0
        self._half = keep_bytes // 2
        self._data, self._unlogged = bytearray(), bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._data += data
        if len(self._data) > 3 * self._half:
            del self._data[self._half : -self._half]

    def log_lines(self, data: bytes, spec: ProcessSpec) -> None:
        """Whole lines, since two streams share the log, and one could split the other's secret."""
        if not spec.log or self.size > spec.keep_bytes:
            return
        lines, end, rest = data.rpartition(b"\n")
        if end:
            with suppress(OSError), open(spec.log, "ab") as log:
                log.write(self._unlogged + lines + end)
            self._unlogged.clear()
        self._unlogged += rest

    def recent(self, size: int) -> bytes:
        return bytes(self._data[-size:])

    def text(self) -> str:
        data = self._data
        if (cut := self.size - 2 * self._half) > 0:
            data = data[: self._half] + b"\n[... %d bytes cut ...]\n" % cut + data[-self._half :]
        return data.decode(errors="replace")


class _RecordReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[ProcessResult]:
        return ProcessResult  # A stored run's record may know the class by an earlier name.


def read_record(path: Path) -> ProcessResult | None:
    """What was written to `ProcessSpec.record`, if it is whole."""
    try:
        with path.open("rb") as file:
            result: ProcessResult = _RecordReader(file).load()
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
    return result
