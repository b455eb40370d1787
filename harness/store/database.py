"""What the journal needs of a database, and the default one: an SQLite file."""

import os
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from harness.errors import Fault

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


class Database(ABC):
    """Any thread may use it. Statements mark their values with `?`."""

    NOW: ClassVar[str]  # SQL for the database's clock, which all machines share.
    BEGIN: ClassVar[str] = "BEGIN"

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

    def write_unsynced(self, work: Callable[[], None]) -> None:
        """It outlives this process at once, and a power cut after the next `sync` or `write`."""
        self.write(work)

    def sync(self) -> None:  # noqa: B027
        """One wait for the disk, however many transactions it covers."""

    def create_tables(self) -> None:
        for name, columns in _TABLES.items():
            self.query(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")

    def warnings(self) -> list[str]:
        """What a user should know before agents start."""
        return []

    @abstractmethod
    def has_tables(self) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...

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

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self._is_synced, self._safety = path, True, ""
        self._connection = self._attempt(
            lambda: sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
        )
        self._set_safety("FULL")

    def has_tables(self) -> bool:
        return bool(self.query("SELECT 1 FROM sqlite_master WHERE name = 'harness_runs'"))

    def write(self, work: Callable[[], T]) -> T:
        with self._lock:
            self._set_safety("FULL")
            return super().write(work)

    def write_unsynced(self, work: Callable[[], None]) -> None:
        with self._lock:
            self._set_safety("NORMAL")
            super().write(work)
            self._is_synced = False

    def sync(self) -> None:
        if not self._is_synced:
            # Without a log, as in a copy that another tool made, every commit is synced.
            with suppress(FileNotFoundError), open(f"{self.path}-wal", "rb", buffering=0) as log:
                os.fdatasync(log)
            self._is_synced = True

    def use_write_ahead_log(self) -> None:
        self.query("PRAGMA journal_mode=WAL")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _set_safety(self, level: str) -> None:
        if level != self._safety:
            self.query(f"PRAGMA synchronous={level}")
            self._safety = level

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
