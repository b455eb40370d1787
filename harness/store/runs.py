"""Where runs live, and reading one back."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout

from harness.errors import UserError, suggestion
from harness.events import Event
from harness.model import SEED, Blobs, Changes, Files
from harness.search.state import Attempt, State
from harness.store.journal import Journal
from harness.store.packing import unpack, unpack_files

_NAME = re.compile(r"\w[\w.-]{0,99}")
_JOURNAL = "journal.db"


def home() -> Path:
    return Path(os.environ.get("HARNESS_HOME") or ".harness").expanduser().resolve()


class StoredRun:
    def __init__(self, name: str) -> None:
        self.name, self.folder = name, home() / "runs" / name
        self.repo_path, self.scratch = self.folder / "repo", self.folder / "scratch"
        self.journal = Journal(self.folder / _JOURNAL, name)
        self.state = State()
        self._lock = FileLock(self.folder / "driver.lock", thread_local=False)
        self._unpack = lru_cache(maxsize=256)(lambda key: unpack(key, self.journal.blob))
        self._unpack_seed = lru_cache(maxsize=1)(lambda key: unpack_files(key, self.journal.blob))

    def refresh(self) -> "StoredRun":
        for event, at in self.journal.new_events():
            self.state.apply(event, at)
        return self

    def append(self, event: Event, blobs: Blobs) -> None:
        # First, so that nothing acts on what a crash could erase.
        at = self.journal.append(event, blobs)
        self.state.apply(event, at)

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Makes this process the run's one writer."""
        try:
            self._lock.acquire(timeout=1)  # Readers hold it for an instant.
        except Timeout:
            raise UserError(
                self.name, "the run is already running", "Wait for it, or stop it"
            ) from None
        try:
            self.journal.take_lease()
            self.refresh()
            yield
        finally:
            self._lock.release()

    def has_driver(self) -> bool:
        if self._lock.is_locked:
            return True
        try:
            with self._lock.acquire(timeout=0.1):
                return False
        except Timeout:
            return True

    def attempt(self, number: int) -> Attempt:
        if number not in self.state.attempts:
            remedy = f"Choose one from 0 to {len(self.state.attempts) - 1}"
            raise UserError(self.name, f"the run has no attempt {number}", remedy)
        return self.state.attempts[number]

    @property
    def seed(self) -> Files:
        return self._unpack_seed(self.state.started.seed)

    def changes(self, attempt: int) -> Changes:
        session = self.state.attempts[attempt].session
        return {} if attempt == SEED or session is None else self.program(session.program)

    def program(self, key: str) -> Changes:
        return self._unpack(key)

    def text(self, key: str) -> str:
        return self.journal.blob(key).decode(errors="replace") if key else ""


def run_names() -> list[str]:
    """Oldest first."""
    stamps = sorted(home().glob("runs/*/created"), key=lambda path: path.stat().st_mtime_ns)
    return [path.parent.name for path in stamps if _has_begun(path.parent)]


def _has_begun(folder: Path) -> bool:
    if not (folder / _JOURNAL).exists():
        return False
    journal = Journal(folder / _JOURNAL, folder.name)
    try:
        return journal.exists()
    finally:
        journal.close()


def open_run(name: str | None) -> StoredRun:
    """The named run, or the latest."""
    if name and _NAME.fullmatch(name) and _has_begun(home() / "runs" / name):
        return StoredRun(name).refresh()
    if not (names := run_names()):
        raise UserError(home(), "there are no runs here", "Begin one with: harness start PROBLEM")
    if name:
        raise UserError(name, f"there is no such run in {home()}", suggestion(name, names))
    return StoredRun(names[-1]).refresh()


def create_run(name: str | None, problem: str) -> StoredRun:
    runs = home() / "runs"
    if name is not None and (
        not _NAME.fullmatch(name) or ".." in name or name.endswith((".", ".lock"))
    ):
        remedy = "Use letters, digits, dashes and underscores"
        raise UserError(f"--name {name}", "this cannot name a folder and a branch", remedy)
    if name and _has_begun(runs / name):
        remedy = f"Choose another name, or go on with: harness resume {name}"
        raise UserError(runs / name, "a run of this name exists", remedy)
    runs.mkdir(parents=True, exist_ok=True, mode=0o700)
    (runs / ".gitignore").write_text("*\n")
    with FileLock(runs / "naming.lock"):
        stem, number = re.sub(r"\W+", "_", problem)[:80], 1
        while not name and (runs / f"{stem}-{number}").exists():
            number += 1
        name = name or f"{stem}-{number}"
        (runs / name).mkdir(exist_ok=True)
    (runs / name / "created").touch()
    run = StoredRun(name)
    run.journal.create()
    return run
