"""Where runs are kept: each in its own SQLite file under the home, or all in one database."""

import os
from contextlib import closing
from pathlib import Path
from typing import Protocol

from harness.errors import UserError
from harness.store import address
from harness.store.database import Sqlite
from harness.store.journal import Journal, begun_runs

_JOURNAL = "journal.db"


def home() -> Path:
    return Path(os.environ.get("HARNESS_HOME") or ".harness").expanduser().resolve()


def places_of_runs() -> list[Path]:
    """The home, and whatever in it may lead to another disk."""
    runs = home() / "runs"
    return [home(), runs, *filter(Path.is_symlink, runs.glob("*"))]


def make_home() -> None:
    (home() / "runs").mkdir(parents=True, exist_ok=True, mode=0o700)
    if not (ignore_file := home() / "runs/.gitignore").exists():
        ignore_file.write_text("*\n")


class Catalogue(Protocol):
    place: str  # For messages.

    def begun(self, name: str | None = None) -> dict[str, float]:
        """When each run was created. Given a name, it may leave the others out."""

    def claim(self, name: str) -> bool:
        """Makes sure of a journal by this name. False if the name was in use already."""

    def open(self, name: str) -> tuple[Journal, Path]:
        """The run's journal, and its folder on this machine."""


class _Files:
    def __init__(self) -> None:
        self.place, self._runs = str(home()), home() / "runs"

    def begun(self, name: str | None = None) -> dict[str, float]:
        found: dict[str, float] = {}
        for path in self._runs.glob(f"{name or '*'}/{_JOURNAL}"):
            with closing(Sqlite(path)) as db:
                found.update(zip([path.parent.name], begun_runs(db).values()))
        return found

    def claim(self, name: str) -> bool:
        from filelock import FileLock  # Late: commands that only read do without it.

        folder = self._runs / name
        with FileLock(self._runs / "naming.lock"):
            folder.mkdir(exist_ok=True)
            with closing(Sqlite(folder / _JOURNAL)) as db:
                db.use_write_ahead_log()
                return Journal(db, self._name_within(db, name)).create()

    def open(self, name: str) -> tuple[Journal, Path]:
        db = Sqlite(self._runs / name / _JOURNAL)
        (journal := Journal(db, self._name_within(db, name))).identity()
        return journal, self._runs / name

    @staticmethod
    def _name_within(db: Sqlite, name: str) -> str:
        """The folder may have been copied or renamed."""
        return next(iter(begun_runs(db)), name)


class _Server:
    def __init__(self, url: str) -> None:
        self.place = address.shown(url)
        try:
            from harness.store.postgres import Postgres
        except ImportError:
            remedy = 'Install harness with its extra: pip install ".[postgres]"'
            raise UserError(self.place, "the PostgreSQL driver is missing", remedy) from None
        self._db = Postgres(url)

    def begun(self, name: str | None = None) -> dict[str, float]:
        return begun_runs(self._db)

    def claim(self, name: str) -> bool:
        return Journal(self._db, name).create()

    def open(self, name: str) -> tuple[Journal, Path]:
        journal = Journal(self._db, name)
        # One home may serve several databases, each with a run of this name.
        return journal, home() / "runs" / f"{name}@{journal.identity()}"


def catalogue() -> Catalogue:
    return _Server(url) if (url := address.url()) else _Files()
