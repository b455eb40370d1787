"""What the journal needs of a database, the default (SQLite), and a server's URL and password."""

import ctypes
import os
import re
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from urllib.parse import unquote

import psutil

from harness.errors import Fault, UserError

T = TypeVar("T")
_TABLES = {
    "harness_runs": """run TEXT PRIMARY KEY, id TEXT, format INTEGER, created DOUBLE PRECISION,
        epoch INTEGER, holder TEXT, beat DOUBLE PRECISION""",
    "harness_events": """run TEXT, number INTEGER, at DOUBLE PRECISION, kind TEXT, body TEXT,
        PRIMARY KEY (run, number)""",
    "harness_blobs": "run TEXT, key TEXT, content BYTEA, PRIMARY KEY (run, key)",
    "harness_requests": "run TEXT, number INTEGER, body TEXT, PRIMARY KEY (run, number)",
}
TABLES = tuple(_TABLES)
_NETWORK_DISKS = re.compile(r"nfs4?|cifs|smb\w*|afs|lustre|gpfs|beegfs|ceph|fuse\.(ssh|gluster)fs")

DB_VARIABLE = "HARNESS_DB"
# Stricter than libpq, which would take the end of a password with @ or / for a host, and print it.
_URL = re.compile(r"postgres(ql)?://(?P<user>[^@/]*@)?(?P<place>[^@?]*)(\?[^@]*)?")
_PASSWORD = re.compile(r"://[^:@/]*:([^@/]+)@|[?&](?:ssl)?password=([^&]+)")


class Database(ABC):
    """Any thread may use it. Statements mark their values with `?`."""

    NOW: ClassVar[str]  # SQL for the database's clock, which all machines share.
    BEGIN: ClassVar[str] = "BEGIN"
    _connection: Any

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_writing = False
        self.patience = 0.0  # For how many seconds a lost connection is tried again.
        self.say: Callable[[str], None] = lambda text: None  # Told when that begins.

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            if self._is_writing:
                return self._execute(statement, values)
            return self._attempt(lambda: self._execute(statement, values))

    def write(self, work: Callable[[], T]) -> T:
        """One transaction, durable on return. It is repeated if its fate is unknown."""

        def transaction() -> T:
            self._execute(self.BEGIN, ())
            self._is_writing = True
            try:
                result = work()
                self._execute("COMMIT", ())
            except BaseException:
                self._roll_back()
                raise
            finally:
                self._is_writing = False
            return result

        with self._lock:
            return self._attempt(transaction)

    def create_tables(self) -> None:
        for name, columns in _TABLES.items():
            self.query(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def warnings(self) -> list[str]:
        """What a user should know before agents start."""
        return []

    @abstractmethod
    def has_tables(self) -> bool: ...

    @abstractmethod
    def _execute(self, statement: str, values: tuple[object, ...]) -> list[Any]: ...

    @abstractmethod
    def _roll_back(self) -> None: ...

    @abstractmethod
    def _attempt(self, work: Callable[[], T]) -> T:
        """Turns the driver's errors into a Fault."""


class Sqlite(Database):
    NOW = "((julianday('now') - 2440587.5) * 86400)"
    BEGIN = "BEGIN IMMEDIATE"
    _connection: sqlite3.Connection

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._connection = self._attempt(
            lambda: sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
        )
        self.query("PRAGMA synchronous=FULL")

    def has_tables(self) -> bool:
        return bool(self.query("SELECT 1 FROM sqlite_master WHERE name = 'harness_runs'"))

    def use_write_ahead_log(self) -> None:
        """Not on a network's disk: readers on other machines would not share the log's index."""
        place, mounts = self.path.resolve(), psutil.disk_partitions(all=True)
        above = {each.mountpoint: each for each in mounts if place.is_relative_to(each.mountpoint)}
        if not (above and _NETWORK_DISKS.fullmatch(above[max(above, key=len)].fstype)):
            self.query("PRAGMA journal_mode=WAL")

    def _execute(self, statement: str, values: tuple[object, ...]) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def _roll_back(self) -> None:
        self._connection.rollback()

    def _attempt(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except sqlite3.Error as error:
            remedy = "Check that its disk has room and can be written to"
            if "locked" in str(error):
                remedy = "A suspended process holds it: let that go on, or end it"
            elif type(error) is sqlite3.DatabaseError:
                remedy = "Put back a copy of it, or move its folder away"
            raise Fault(f"{self.path}: {error}. {remedy}.") from None


def database_url() -> str | None:
    """None means SQLite: a file in each run's folder."""
    given = os.environ.get(DB_VARIABLE, "").strip()
    if given and not _URL.fullmatch(given):
        raise malformed_url()
    return given or None


def malformed_url() -> UserError:
    return UserError(
        f"--db or {DB_VARIABLE}",
        "this is not a PostgreSQL URL",
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @, / or % in the password "
        "as %40, %2F or %25",
    )


def shown_url(address: str) -> str:
    """For messages: without the user, the password and the options."""
    parts = _URL.fullmatch(address)
    return f"postgresql://{parts['place'] if parts else ''}"


def database_passwords() -> list[str]:
    """As they are written in the URL, and as the server gets them."""
    written = [each[each.lastindex or 0] for each in _password_matches()]
    found = [*written, *map(unquote, written), os.environ.get("PGPASSWORD", "")]
    return list(dict.fromkeys(filter(None, found)))


def wipe_from_command_line(address: str) -> None:
    """Other users can read it, and so can agents where a sandbox gets no /proc of its own.

    Only Linux says where the command line lies. Elsewhere `refuse_exposed_password` must do.
    """
    with suppress(OSError):
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        start, end = int(fields[45]), int(fields[46])
        arguments, secret = ctypes.string_at(start, end - start), os.fsencode(address)
        ctypes.memmove(start, arguments.replace(secret, b"*" * len(secret)), end - start)


def refuse_exposed_password(run_as_agent: Callable[[str], str]) -> None:
    """A wrapper such as `timeout` or `uv run` keeps the command that it was given on show.

    `run_as_agent` gives the output of a shell command in an agent's sandbox.
    """
    needles = [each[0] for each in _password_matches()]

    def shows_it(text: str) -> bool:
        return any(needle in text for needle in needles)

    for process in psutil.process_iter(["name", "cmdline"]) if needles else ():
        look = f"cat /proc/{process.pid}/cmdline || ps -ww -o args= -p {process.pid}"
        if shows_it(" ".join(process.info["cmdline"] or ())) and shows_it(run_as_agent(look)):
            raise UserError(
                f"process {process.pid} ({process.info['name']})",
                "its command line shows the database's password, which agents could read",
                f"Put the password in ~/.pgpass, or export {DB_VARIABLE} before you give the "
                "command",
            )


def _password_matches() -> list[re.Match[str]]:
    return list(_PASSWORD.finditer(os.environ.get(DB_VARIABLE, "").strip()))
