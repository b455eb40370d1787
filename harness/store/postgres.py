"""A PostgreSQL database, whose restarts are ridden out."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from harness.errors import Fault, UserError
from harness.store.database import Database, T, malformed_url, shown_url

_RETRY_SECONDS = 0.25
# Without these a server that vanished, or a client frozen in mid-write, would block for hours.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "application_name": "harness",
    "client_encoding": "utf8",
}
# Set in each transaction, since PgBouncer may give the next one another connection.
_SETTINGS = """SELECT set_config('idle_in_transaction_session_timeout', '20s', true),
    CASE current_setting('synchronous_commit')
    WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"""
_SCHEMA_LOCK = 0x6861726E


class Postgres(Database):
    NOW = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS DOUBLE PRECISION)"
    _connection: psycopg.Connection[Any]

    def __init__(self, url: str) -> None:
        super().__init__()
        self._name = shown_url(url)
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            raise malformed_url() from None  # The parser's words may quote the password.
        try:
            self._connection = self._connect()
        except psycopg.Error as error:
            remedy = "Check the URL, and that the server is running"
            raise UserError(self._name, _first_line(error), remedy) from None

    def warnings(self) -> list[str]:
        link = self._connection.pgconn
        is_out_of_reach = link.host.startswith((b"/", b"@"))  # Agents get no Unix sockets.
        if is_out_of_reach or link.used_password or "sslcert" in self._options:
            return []
        return [f"{self._name} asked for no password, so agents can read and change it too."]

    def has_tables(self) -> bool:
        return bool(self.query("SELECT to_regclass('harness_runs')")[0][0])

    def create_tables(self) -> None:
        self.query("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)  # IF NOT EXISTS races.
        super().create_tables()

    def _connect(self) -> psycopg.Connection[Any]:
        # Behind PgBouncer, a prepared statement would stay on another client's connection.
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)

    def _execute(self, statement: str, values: tuple[object, ...]) -> list[Any]:
        if statement == self.BEGIN:
            self._connection.execute(f"{statement}; {_SETTINGS}")
            return []
        cursor = self._connection.execute(statement.replace("?", "%s"), values, binary=True)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def _roll_back(self) -> None:
        with suppress(psycopg.Error):
            self._connection.rollback()

    def _attempt(self, work: Callable[[], T]) -> T:
        lost_at = None
        while True:
            try:
                if self._connection.closed:
                    self._connection = self._connect()
                return work()
            except psycopg.Error as error:
                # Once at least: a connection may have been dropped while nobody was using it.
                is_patient = lost_at is None or time.monotonic() - lost_at < self.patience
                if not (self._connection.closed and is_patient):
                    raise Fault(f"{self._name}: {_first_line(error)}.") from None
                if lost_at is None:
                    lost_at = time.monotonic()
                    self.say(f"The connection to {self._name} was lost. Waiting for it.")
                time.sleep(_RETRY_SECONDS)


def _first_line(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0].rstrip(".")
