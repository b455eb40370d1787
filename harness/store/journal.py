"""A run's append-only record: its events, and the blobs that they name."""

import json
import secrets
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from harness.errors import UserError
from harness.events import Event, Steered
from harness.model import Blobs, Changes, File, Files, keep
from harness.store.database import TABLES, Database, T
from harness.store.lease import Lease

FORMAT = 1
_KINDS = {kind.__name__: kind for kind in get_args(Event)}


@cache
def _codec(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_KINDS[kind])


def begun_runs(db: Database) -> dict[str, float]:
    """With the time at which each was created. Not those that died before their first event."""
    query = """SELECT run, created FROM harness_runs AS runs
        WHERE EXISTS (SELECT 1 FROM harness_events WHERE run = runs.run)"""
    return dict(db.query(query)) if db.has_tables() else {}


class Journal:
    def __init__(self, db: Database, run: str) -> None:
        self.db, self.run = db, run
        self.lease = Lease(db, run)
        self.count = 0  # Of the events that this object has given or appended.

    def create(self) -> bool:
        """False if the run was there already."""
        identity = secrets.token_hex(6)

        def insert() -> None:
            if not self.db.has_tables():
                self.db.create_tables()
            self._query(
                f"""INSERT INTO harness_runs (run, id, format, created, epoch)
                VALUES (?, ?, ?, {self.db.NOW}, 0) ON CONFLICT DO NOTHING""",
                identity,
                FORMAT,
            )

        self.db.write(insert)
        return self.identity() == identity

    def identity(self) -> str:
        """Tells this run from others of its name. Refuses a format that is not known here."""
        identity, version = self._query("SELECT id, format FROM harness_runs WHERE run = ?")[0]
        if version > FORMAT:
            cause = f"the run is stored in format {version}, and this harness knows {FORMAT}"
            raise UserError(self.run, cause, "Upgrade harness")
        return str(identity)

    def append(self, event: Event, blobs: Blobs) -> float:
        """Gives the event's time, once the event is on the disk."""
        kind, at = type(event).__name__, time.time()
        body = _codec(kind).dump_json(event).decode()

        def insert() -> None:
            self.lease.renew()
            # Under the lease, an event of this number is this one: its commit was never confirmed.
            statement = "INSERT INTO harness_events VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
            self._query(statement, self.count + 1, at, kind, body)

        self._write(insert, blobs)
        self.count += 1
        return at

    def keep(self, blobs: Blobs) -> None:
        """For blobs that a later event names."""
        self._write(self.lease.renew, blobs)

    def new_events(self) -> Iterator[tuple[Event, float]]:
        """Those that this object has neither given nor appended yet, each with its time."""
        query = """SELECT number, at, kind, body FROM harness_events
            WHERE run = ? AND number > ? ORDER BY number LIMIT 1000"""
        while rows := self._query(query, self.count):
            for number, at, kind, body in rows:
                try:
                    event = _codec(kind).validator.validate_json(body)
                except (KeyError, ValidationError):
                    cause = f"this harness cannot read event {number} ({kind})"
                    raise UserError(self.run, cause, "Use the version that wrote it") from None
                self.count = number
                yield event, at

    def post(self, request: Steered, blobs: Blobs) -> int:
        """Leaves it in the inbox, since only the driver may append. Gives its number there."""
        body = _codec("Steered").dump_json(request).decode()

        def insert() -> int:
            # Locks the run's row, so that two requests cannot take one number.
            self._query("UPDATE harness_runs SET epoch = epoch WHERE run = ?")
            count = self._query("SELECT COUNT(*) FROM harness_requests WHERE run = ?")[0][0]
            self._query("INSERT INTO harness_requests VALUES (?, ?, ?)", count + 1, body)
            return int(count + 1)

        return self._write(insert, blobs)

    def requests(self, after: int) -> list[Steered]:
        query = "SELECT number, body FROM harness_requests WHERE run = ? AND number > ?"
        return [
            replace(_codec("Steered").validate_json(body), request=number)
            for number, body in sorted(self._query(query, after))
        ]

    def blob(self, key: str) -> bytes:
        query = "SELECT content FROM harness_blobs WHERE run = ? AND key = ?"
        return zlib.decompress(self._query(query, key)[0][0])

    def erase(self) -> None:
        def delete() -> None:
            self.lease.renew()
            for table in TABLES:
                self._query(f"DELETE FROM {table} WHERE run = ?")

        self.db.write(delete)

    def _write(self, work: Callable[[], T], blobs: Blobs) -> T:
        """One transaction. The blobs are compressed first, so that it holds its lock briefly."""
        packed = {key: zlib.compress(content, 1) for key, content in blobs.items()}
        statement = "INSERT INTO harness_blobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING"

        def transaction() -> T:
            result = work()
            for row in packed.items():
                self._query(statement, *row)
            return result

        return self.db.write(transaction)

    def _query(self, statement: str, *values: object) -> list[Any]:
        return self.db.query(statement, self.run, *values)


def pack(changes: Changes, blobs: Blobs) -> str:
    listing = {
        path: file and [keep(blobs, file.content), file.executable]
        for path, file in changes.items()
    }
    return keep(blobs, json.dumps(listing, sort_keys=True))


def unpack(key: str, blob: Callable[[str], bytes]) -> Changes:
    listing = json.loads(blob(key))
    return {path: entry and File(blob(entry[0]), entry[1]) for path, entry in listing.items()}


def unpack_files(key: str, blob: Callable[[str], bytes]) -> Files:
    return {path: file for path, file in unpack(key, blob).items() if file}
