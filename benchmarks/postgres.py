"""A PostgreSQL server of our own on loopback, in a temporary folder, that asks for a password."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def programs() -> Path | None:
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve().parent if found else None


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder, self.password = folder, f"pw{secrets.token_hex(8)}"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._as_user: dict[str, Any] = {}
        (folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = "-U harness -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
        self._run("initdb", "-D", "data", *options.split())

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://harness:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        name = f"db{secrets.token_hex(4)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, statement: str, url: str | None = None) -> None:
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-t", "300", "-o", options)

    def crash(self) -> None:
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [f"{programs()}/{program}", *arguments],
            cwd=self.folder,
            env={"PATH": os.defpath},
            stdout=subprocess.DEVNULL,
            check=True,
            **self._as_user,
        )


@contextmanager
def running() -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Server(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()
