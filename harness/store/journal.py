"""A run's append-only record of events and blobs, and the lease of its one writer."""

import json
import os
import secrets
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args
from urllib.parse import quote

import psutil
from pydantic import TypeAdapter, ValidationError

from harness.errors import Fault, UserError
from harness.events import Event, Steered
from harness.model import Blobs, Changes, File, Files, keep
from harness.store.database import TABLES, Database, T

BEAT_SECONDS, EXPIRY_SECONDS = 2, 20
_OUTAGE_SECONDS = 3600
_HANDOVER_SECONDS = 1  # A command that steers an idle run holds the lease for an instant.

FORMAT = 1
_KINDS = {kind.__name__: kind for kind in get_args(Event)}


class LeaseLost(Fault):
    pass


class Holder(NamedTuple):
    epoch: int
    name: str
    silence: float  # Seconds since its last heartbeat.


class Lease:
    """The right to write to a run. Its holder shows by a heartbeat that it is alive."""

    def __init__(self, db: Database, run: str) -> None:
        self._db, self._run = db, run
        self.epoch = 0  # Counts the run's holders. Zero until this object has been one.
        self._name = ""
        self._renewed_at = 0.0  # By the wall clock, which goes on while a laptop sleeps.

    def holder(self) -> Holder | None:
        """None once it has let go, has died on this machine, or has been silent for too long."""
        query = f"SELECT epoch, holder, {self._db.NOW} - beat FROM harness_runs WHERE run = ?"
        found = next(map(Holder._make, self._db.query(query, self._run)), None)
        if not found or not found.name or found.silence > EXPIRY_SECONDS:
            return None
        where, pid, born, *_ = found.name.split()
        return None if where == machine_id() and _birth(int(pid)) != born else found

    @contextmanager
    def held(self) -> Iterator[None]:
        self._take()
        released = threading.Event()
        threading.Thread(target=self._beat, args=(released,), daemon=True).start()
        self._db.patience = _OUTAGE_SECONDS
        try:
            yield
        finally:
            released.set()
            self._db.patience = 0
            with suppress(Fault):  # It then expires.
                release = "UPDATE harness_runs SET holder = NULL WHERE run = ? AND epoch = ?"
                self._db.query(release, self._run, self.epoch)

    def renew(self) -> None:
        """Within a transaction this keeps out a takeover, so that a former holder cannot write."""
        now = time.time()
        # RETURNING would save a statement, but RHEL 9's SQLite does not have it.
        ours = "WHERE run = ? AND epoch = ? AND holder = ?"
        values = self._run, self.epoch, self._name
        self._db.query(f"UPDATE harness_runs SET beat = {self._db.NOW} {ours}", *values)
        if not self._db.query(f"SELECT 1 FROM harness_runs {ours}", *values):
            raise LeaseLost(f"another driver has taken over the run {self._run}.")
        self._renewed_at = now

    def check(self) -> None:
        """For writes outside the database. It costs nothing while the heartbeat is on time."""
        if abs(time.time() - self._renewed_at) > 2 * BEAT_SECONDS:
            self.renew()

    def _take(self) -> None:
        pid, deadline = os.getpid(), time.monotonic() + _HANDOVER_SECONDS
        self._name = f"{machine_id()} {pid} {_birth(pid)} {secrets.token_hex(4)} {os.uname()[1]}"
        while rival := self._db.write(self._take_if_free):
            if time.monotonic() > deadline:
                raise _refusal(self._run, rival)
            time.sleep(0.1)

    def _take_if_free(self) -> Holder | None:
        self._db.query("UPDATE harness_runs SET epoch = epoch WHERE run = ?", self._run)  # Locks.
        if (rival := self.holder()) and rival.name != self._name:
            return rival
        claim = f"""UPDATE harness_runs SET epoch = epoch + 1, holder = ?, beat = {self._db.NOW}
            WHERE run = ?"""
        self._db.query(claim, self._name, self._run)
        self.epoch = self._db.query("SELECT epoch FROM harness_runs WHERE run = ?", self._run)[0][0]
        self._renewed_at = time.time()
        return None

    def _beat(self, released: threading.Event) -> None:
        while not released.wait(BEAT_SECONDS):
            with suppress(Fault):  # The driver's next `check` meets the same one.
                self.renew()


def _refusal(run: str, rival: Holder) -> UserError:
    _, pid, _, _, *host = rival.name.split()
    remedy = f"Wait for it, or end it with: harness stop {run}"
    if rival.silence > 2 * BEAT_SECONDS:
        remedy = f"It has gone silent: try again in {EXPIRY_SECONDS - rival.silence + 1:.0f} s"
    return UserError(run, f"the run is already running (process {pid} on {' '.join(host)})", remedy)


def machine_id() -> str:
    """Equal for processes that know each other by the same process ids."""
    try:
        # Linux may run containers that share a boot and a name, each with its own process ids.
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}:{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return f"{quote(os.uname().nodename)}:{psutil.boot_time()}"


def _birth(pid: int) -> str:
    """Tells a living process from a later one with the same id.

    It is counted in ticks since the boot, which stay the same when the clock is set.
    """
    with suppress(psutil.Error):
        boot, process = psutil.boot_time(), psutil.Process(pid)
        if process.status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD):
            return str(round((process.create_time() - boot) * os.sysconf("SC_CLK_TCK")))
    return "dead"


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
