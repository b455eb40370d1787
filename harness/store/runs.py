"""A run as it is stored: finding one, reading it back, and becoming its writer."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import Path

from harness.errors import Fault, UserError, suggestion
from harness.events import Event, RunStarted
from harness.model import Answers, Blobs, Changes, Files, Purpose
from harness.search import fold
from harness.search.state import Attempt, State
from harness.store.database import DB_VARIABLE, Sqlite, database_url, shown_url
from harness.store.journal import Journal, begun_runs, unpack, unpack_files

_JOURNAL = "journal.db"
_NAME = re.compile(r"\w[\w.-]{0,99}")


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


class _Files:
    """Runs that each have an SQLite file in their folder."""

    def __init__(self) -> None:
        self.place, self._runs = str(home()), home() / "runs"

    def begun(self, name: str | None = None) -> dict[str, float]:
        """When each run was created. Given a name, it may leave the others out."""
        found: dict[str, float] = {}
        for path in self._runs.glob(f"{name or '*'}/{_JOURNAL}"):
            try:
                with closing(Sqlite(path)) as db:
                    found.update(zip([path.parent.name], begun_runs(db).values()))
            except Fault:  # It must not hide the others. Opening it says what is wrong.
                found[path.parent.name] = path.stat().st_mtime
        return found

    def claim(self, name: str) -> bool:
        """Makes sure of a journal by this name. False if the name was in use already."""
        from filelock import FileLock  # Late: commands that only read do without it.

        folder = self._runs / name
        with FileLock(self._runs / "naming.lock"):
            folder.mkdir(exist_ok=True)
            with closing(Sqlite(folder / _JOURNAL)) as db:
                db.use_write_ahead_log()
                return Journal(db, self._name_within(db, name)).create()

    def open(self, name: str) -> tuple[Journal, Path]:
        """The run's journal, and its folder on this machine."""
        db = Sqlite(self._runs / name / _JOURNAL)
        (journal := Journal(db, self._name_within(db, name))).identity()
        return journal, self._runs / name

    @staticmethod
    def _name_within(db: Sqlite, name: str) -> str:
        """The folder may have been copied or renamed."""
        return next(iter(begun_runs(db)), name)


class _Server:
    """Runs in one PostgreSQL database. Its methods are those of `_Files`."""

    def __init__(self, url: str) -> None:
        self.place = shown_url(url)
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


def catalogue() -> _Files | _Server:
    return _Server(url) if (url := database_url()) else _Files()


def relocated(started: RunStarted, home: Path) -> RunStarted:
    settings = started.settings
    before = Path(settings.home)
    if before.name != home.name or before.parent != Path(settings.cwd) or before == home:
        return started
    changed = {"home": str(home), "cwd": str(home.parent)}
    if (source := Path(settings.source)).is_relative_to(before.parent):
        changed["source"] = str(home.parent / source.relative_to(before.parent))
    if not Path(changed.get("source", source)).is_dir():  # The runs have moved alone.
        return started
    return replace(started, settings=settings.model_copy(update=changed))


class StoredRun:
    def __init__(self, name: str, journal: Journal, folder: Path) -> None:
        self.name, self.journal, self.folder = name, journal, folder
        real = folder.resolve()  # What a session leaves is never read through a link.
        self.repo_path, self.scratches = real / "repo", real / "scratch"
        self.state = State()
        self._replaying = threading.Lock()
        self._unpack = lru_cache(maxsize=256)(lambda key: unpack(key, journal.blob))
        self._unpack_seed = lru_cache(maxsize=1)(lambda key: unpack_files(key, journal.blob))

    @property
    def scratch(self) -> Path:
        """Each driver has its own, so that one which was taken for dead spoils nothing."""
        return self.scratches / str(self.journal.lease.epoch)

    def scratch_links(self) -> list[Path]:
        """Those of every driver that has left one."""
        return list(self.scratches.iterdir()) if self.scratches.is_dir() else []

    def refresh(self) -> "StoredRun":
        with self._replaying:
            for event, at in self.journal.new_events():
                if isinstance(event, RunStarted):
                    event = relocated(event, home())
                fold.apply(self.state, event, at)
        return self

    def append(self, event: Event, blobs: Blobs) -> None:
        # First, so that nothing acts on what a crash could erase.
        at = self.journal.append(event, blobs)
        fold.apply(self.state, event, at)

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Makes this process the run's one writer."""
        with self.journal.lease.held():
            self.make_folder()
            self.refresh()
            yield

    def make_folder(self) -> None:
        """A run in a database has none yet on a new machine."""
        make_home()
        self.folder.mkdir(exist_ok=True)

    def has_driver(self) -> bool:
        return self.journal.lease.holder() is not None

    def has_driver_here(self) -> bool:
        holder = self.journal.lease.holder()
        return holder is not None and (self.scratches / str(holder.epoch)).exists()

    def attempt(self, number: int) -> Attempt:
        if number not in self.state.attempts:
            raise self._refusal(f"the run has no attempt {number}")
        return self.state.attempts[number]

    def made(self, number: int) -> Attempt:
        """For whoever wants its program. One that was only planned would pass for the seed."""
        if not (attempt := self.attempt(number)).has_program:
            raise self._refusal(f"attempt {number} has not made a program yet")
        return attempt

    def _refusal(self, cause: str) -> UserError:
        last = max(number for number, each in self.state.attempts.items() if each.has_program)
        return UserError(self.name, cause, f"Choose one from 0 to {last}")

    @property
    def seed(self) -> Files:
        return self._unpack_seed(self.state.started.seed)

    def changes(self, attempt: int) -> Changes:
        session = self.state.attempts[attempt].session
        return self.program(session.program) if session else {}

    def answers(self, number: int, purpose: Purpose = "first") -> Answers:
        """What goes with an attempt's program. Once it has a score, that answer is all."""
        state, attempt = self.state, self.state.attempts[number]
        if not state.manifest.objective.record:
            return Answers()
        if attempt.first and attempt.first.answer and purpose != "first":
            return Answers(stored=(self.blob(attempt.first.answer),))
        given, stored = state.settings.beginning.answer, state.settings.beginning.verified
        if session := attempt.session:
            given = session.answer or state.answer_from(attempt.assignment.parent)
            stored = session.answers
        keys = dict.fromkeys(filter(None, [*stored, attempt.answer]))
        return Answers(self.blob(given), tuple(map(self.blob, keys)))

    def blob(self, key: str) -> bytes:
        return self.journal.blob(key) if key else b""

    def program(self, key: str) -> Changes:
        return self._unpack(key)

    def files(self, key: str) -> Files:
        """A notebook, which may be too large to keep in memory."""
        return unpack_files(key, self.journal.blob) if key else {}

    def text(self, key: str) -> str:
        return self.blob(key).decode(errors="replace")


def run_names() -> list[str]:
    """Oldest first."""
    return _names(catalogue())


def _names(runs: _Files | _Server) -> list[str]:
    created = runs.begun()
    return sorted(created, key=created.__getitem__)


def find_run(name: str | None) -> StoredRun:
    """The named run, or the latest, with none of its events read yet."""
    runs = catalogue()
    if not (name and _NAME.fullmatch(name) and name in runs.begun(name)):
        if not (names := _names(runs)) or name:
            raise _no_such_run(name, names, runs.place)
        name = names[-1]
    return StoredRun(name, *runs.open(name))


def open_run(name: str | None) -> StoredRun:
    return find_run(name).refresh()


def _no_such_run(name: str | None, names: list[str], place: str) -> UserError:
    in_databases = {path.name.partition("@")[0] for path in home().glob("runs/*@*")}
    if not database_url() and (name in in_databases if name else in_databases):
        remedy = f"Name it with --db or {DB_VARIABLE}"
        return UserError(name or place, "the run is kept in a PostgreSQL database", remedy)
    if name and names:
        return UserError(name, f"there is no such run in {place}", suggestion(name, names))
    if above := [each for each in Path.cwd().parents if (each / ".harness/runs").is_dir()]:
        return UserError(place, "there are no runs here", f"Those of {above[0]} open from there")
    return UserError(place, "there are no runs here", "Begin one with: harness start PROBLEM")


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or ".." in name or name.endswith((".", ".lock")):
        remedy = "Use letters, digits, dashes and underscores"
        raise UserError(f"--name {name}", "this cannot name a folder and a branch", remedy)


def create_run(name: str | None, problem: str) -> StoredRun:
    if name is not None:
        check_name(name)
    runs = catalogue()
    make_home()
    if name is None:
        stem, taken = re.sub(r"\W+", "_", problem)[:80], runs.begun()
        names = (f"{stem}-{number}" for number in count(1))
        name = next(each for each in names if each not in taken and runs.claim(each))
    elif name in runs.begun(name):
        remedy = f"Choose another name, or go on with: harness resume {name}"
        raise UserError(f"--name {name}", f"a run of this name exists in {runs.place}", remedy)
    else:
        runs.claim(name)
    return StoredRun(name, *runs.open(name))
