"""A run's append-only record: its events, and the blobs that they name."""

import sqlite3
import time
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter

from harness.errors import Fault, UserError
from harness.events import Event, Steered
from harness.model import Blobs

FORMAT = 1
_KINDS = {kind.__name__: kind for kind in get_args(Event)}
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS harness_runs (run TEXT PRIMARY KEY, format INTEGER, epoch INTEGER)",
    """CREATE TABLE IF NOT EXISTS harness_events (run TEXT, number INTEGER, at DOUBLE PRECISION,
       kind TEXT, body TEXT, PRIMARY KEY (run, number))""",
    """CREATE TABLE IF NOT EXISTS harness_blobs (run TEXT, key TEXT, content BYTEA,
       PRIMARY KEY (run, key))""",
    """CREATE TABLE IF NOT EXISTS harness_requests (run TEXT, number INTEGER, body TEXT,
       PRIMARY KEY (run, number))""",
)


@cache
def _codec(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_KINDS[kind])


class Journal:
    def __init__(self, path: Path, run: str) -> None:
        self.run = run
        self._count = self._epoch = 0
        self._db = sqlite3.connect(path, timeout=60, check_same_thread=False)
        self._db.execute("PRAGMA synchronous=FULL")

    def create(self) -> None:
        self._db.execute("PRAGMA journal_mode=WAL")
        with self._db:
            for statement in _SCHEMA:
                self._db.execute(statement)
            row = (self.run, FORMAT)
            self._db.execute(
                "INSERT INTO harness_runs VALUES (?, ?, 0) ON CONFLICT DO NOTHING", row
            )

    def exists(self) -> bool:
        """False for a run that died before its first event."""
        try:
            found = self._query(
                "SELECT format FROM harness_runs JOIN harness_events USING (run) "
                "WHERE run = ? LIMIT 1"
            )
        except sqlite3.OperationalError:
            return False
        if found and found[0][0] > FORMAT:
            raise UserError(self.run, "a newer harness stored this run", "Upgrade harness")
        return bool(found)

    def take_lease(self) -> None:
        """From here on, no earlier driver can append."""
        with self._db:
            self._query("UPDATE harness_runs SET epoch = epoch + 1 WHERE run = ?")
            self._epoch = self._query("SELECT epoch FROM harness_runs WHERE run = ?")[0][0]

    def append(self, event: Event, blobs: Blobs) -> float:
        """Durable on return. Gives the event's time."""
        kind, at = type(event).__name__, time.time()
        body = _codec(kind).dump_json(event).decode()
        rows = [(self.run, key, zlib.compress(content, 1)) for key, content in blobs.items()]
        with self._db:
            guard = "UPDATE harness_runs SET epoch = epoch WHERE run = ? AND epoch = ?"
            if self._db.execute(guard, (self.run, self._epoch)).rowcount != 1:
                raise Fault(f"another driver has taken over the run {self.run}")
            self._db.executemany(
                "INSERT INTO harness_blobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows
            )
            self._query(
                "INSERT INTO harness_events VALUES (?, ?, ?, ?, ?)", self._count + 1, at, kind, body
            )
        self._count += 1
        return at

    def new_events(self) -> Iterator[tuple[Event, float]]:
        """Those that this object has neither given nor appended yet, each with its time."""
        query = """SELECT number, at, kind, body FROM harness_events
            WHERE run = ? AND number > ? ORDER BY number"""
        for number, at, kind, body in self._query(query, self._count):
            self._count = number
            yield _codec(kind).validate_json(body), at

    def post(self, request: Steered) -> None:
        """Leaves it in the inbox, since only the driver may append."""
        body = _codec("Steered").dump_json(request).decode()
        with self._db:
            # Locks the run's row, so that two requests cannot take one number.
            self._query("UPDATE harness_runs SET epoch = epoch WHERE run = ?")
            count = self._query("SELECT COUNT(*) FROM harness_requests WHERE run = ?")[0][0]
            self._query("INSERT INTO harness_requests VALUES (?, ?, ?)", count + 1, body)

    def requests(self, after: int) -> list[Steered]:
        query = "SELECT number, body FROM harness_requests WHERE run = ? AND number > ?"
        return [
            replace(_codec("Steered").validate_json(body), request=number)
            for number, body in sorted(self._query(query, after))
        ]

    def blob(self, key: str) -> bytes:
        query = "SELECT content FROM harness_blobs WHERE run = ? AND key = ?"
        return zlib.decompress(self._query(query, key)[0][0])

    def close(self) -> None:
        self._db.close()

    def _query(self, statement: str, *values: object) -> list[Any]:
        return self._db.execute(statement, (self.run, *values)).fetchall()
