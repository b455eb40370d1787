"""Writes an attempt's program into a folder of the user's."""

import os
import secrets
import stat
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.errors import UserError
from harness.model import Changes, File, digest, overlay
from harness.problem import BUNDLED
from harness.problem.contents import seed_folder
from harness.store.runs import StoredRun, open_run

_ELSEWHERE = "Move it away, or choose another folder with --to"


class Applied(NamedTuple):
    written: list[Path]
    removed: list[Path]


def apply_attempt(run: StoredRun, number: int | None, to: Path | None) -> Applied:
    """Changes nothing if that would lose an edit of the user's."""
    attempt = run.state.best if number is None else run.made(number)
    if attempt is None:
        raise UserError(run.name, "nothing has scored yet", "Choose an attempt with --attempt")
    own = seed_folder(Path(run.state.settings.source), run.state.manifest)
    folder = (to or own).resolve()
    if folder == own and own.is_relative_to(BUNDLED / "problems"):
        raise UserError(own, "a bundled problem's seed stays as it is", "Choose a folder with --to")
    outdated = _outdated(run, attempt.number, folder, is_seed=folder == own and own.is_dir())
    removed = {folder / path for path, file in outdated.items() if file is None}
    written = {folder / path: file for path, file in overlay({}, outdated).items()}
    for target in (*removed, *written):
        _refuse_obstacles(folder, target, removed)
    for target in removed:
        target.unlink()
        with suppress(OSError):  # Up to the first folder that holds something else.
            for parent in target.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()
    for target, file in written.items():
        _replace(target, file)
    return Applied(sorted(written), sorted(removed))


def _outdated(run: StoredRun, number: int, folder: Path, is_seed: bool) -> Changes:
    runs = _ancestry(run)
    original, program = runs[-1].seed, overlay(run.seed, run.changes(number))
    versions = _versions(runs)
    outdated = {}
    for path in sorted({*program, *versions}):
        wanted, before, present = program.get(path), original.get(path), _present(folder / path)
        is_new_mode = wanted and before and wanted.executable != before.executable
        if present == wanted or (_key(present) == _key(wanted) and not is_new_mode):
            continue
        known = {_key(before), *versions.get(path, ()), *([] if is_seed else [None])}
        if _key(present) in known:
            outdated[path] = wanted
        elif wanted != before:
            if present is None:
                remedy = "Restore it, or choose another folder with --to"
                raise UserError(folder / path, "it was removed since the run began", remedy)
            raise UserError(folder / path, "it has edits that are not the run's", _ELSEWHERE)
    return outdated


def _ancestry(run: StoredRun) -> list[StoredRun]:
    """The run, and those that it began from."""
    runs = [run]
    with suppress(UserError):  # One of them may have been removed, and its name used again.
        while origin := runs[-1].state.settings.origin:
            earlier = open_run(origin.partition(":")[0])
            if earlier.state.created_at >= runs[-1].state.created_at:
                break
            runs.append(earlier)
    return runs


def _versions(runs: list[StoredRun]) -> dict[str, set[str | None]]:
    """All that an earlier `apply`, or a merged branch, may have left at each path."""
    versions = defaultdict(set)
    for run in runs:
        for number in run.state.attempts:
            for path, file in run.changes(number).items():
                versions[path].add(_key(file))
    return versions


def _key(file: File | None) -> str | None:
    if file is None:
        return None
    # Git may have changed the line ends of what it checked out.
    return digest(file.content if b"\0" in file.content else file.content.replace(b"\r\n", b"\n"))


def _present(target: Path) -> File | None:
    if not target.is_file():
        return None
    return File(target.read_bytes(), bool(target.stat().st_mode & stat.S_IXUSR))


def _refuse_obstacles(folder: Path, target: Path, removed: set[Path]) -> None:
    for place in (target, *(folder / each for each in target.relative_to(folder).parents[:-1])):
        if place.is_symlink():
            raise UserError(place, "it is a link, and nothing is written through one", _ELSEWHERE)
        if place != target:
            is_free = place.is_dir() or not place.exists() or place in removed
        elif place.is_dir():
            inside = [each for each in place.rglob("*") if not each.is_dir()]
            is_free = bool(inside) and removed.issuperset(inside)
        else:
            is_free = place.is_file() or not place.exists()
        if not is_free:
            raise UserError(place, f"it is in the way of {target.relative_to(folder)}", _ELSEWHERE)


def _replace(target: Path, file: File) -> None:
    """In one step, and with the permissions that it had."""
    target.parent.mkdir(parents=True, exist_ok=True)
    new = target.with_name(f".harness-{secrets.token_hex(8)}")
    try:
        new.write_bytes(file.content)
        mode = (target if target.exists() else new).stat().st_mode & 0o666
        new.chmod(mode | (mode & 0o444) >> 2 if file.executable else mode)
        os.replace(new, target)
    finally:
        new.unlink(missing_ok=True)
