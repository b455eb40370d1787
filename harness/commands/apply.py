"""`apply`: writes an attempt's program into a folder of the user's."""

import os
import secrets
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click

from harness.commands.common import (
    attempt_option,
    chosen_attempt,
    emit,
    json_option,
    run_argument,
)
from harness.errors import UserError, writing
from harness.model import ANSWER, Changes, File, digest, overlay
from harness.problem.contents import is_bundled
from harness.problem.trees import read_file
from harness.search.state import Attempt
from harness.store.runs import StoredRun, open_run
from harness.store.upstream import Upstream, folder_of
from harness.ui.text import inert

_ELSEWHERE = "Move it away, or choose another folder with --to"


class Applied(NamedTuple):
    written: list[Path]
    removed: list[Path]


def apply_attempt(run: StoredRun, number: int | None, to: Path | None) -> Applied:
    """Changes nothing if that would lose an edit of the user's."""
    attempt = chosen_attempt(run, number)
    own = folder_of(run)
    folder = (to or own).resolve()
    if folder == own and is_bundled(own):
        raise UserError(own, "a bundled problem's seed stays as it is", "Choose a folder with --to")
    outdated = _outdated(Upstream(run), attempt, folder, is_seed=folder == own and own.is_dir())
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
        with writing(target, "--to"):
            _replace(target, file)
    return Applied(sorted(written), sorted(removed))


def _outdated(upstream: Upstream, attempt: Attempt, folder: Path, is_seed: bool) -> Changes:
    run, original = upstream.run, upstream.seed
    program, versions = overlay(run.seed, run.changes(attempt.number)), _versions(upstream.runs)
    if is_seed:
        rebased = upstream.rebase(attempt)
        remedy = "Merge it with `harness export`, or choose another folder with --to"
        for path in rebased.conflicts:
            raise UserError(folder / path, "the attempt conflicts with commits of yours", remedy)
        for path in rebased.overruled:
            raise UserError(folder / path, "the attempt would undo a commit of yours", remedy)
        original, program = overlay(original, rebased.onto.files), overlay(program, rebased.files)
        # Elsewhere the user's files stay, even if an earlier run made them.
        versions = {path: keys for path, keys in versions.items() if path in upstream.paths}
    if attempt.answer and run.state.manifest.objective.record:
        program[ANSWER] = File(run.blob(attempt.answer))
        versions[ANSWER] = _answers(upstream.runs)
    outdated = {}
    for path in sorted({*program, *versions}):
        wanted, before, present = program.get(path), original.get(path), read_file(folder / path)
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


def _versions(runs: list[StoredRun]) -> dict[str, set[str | None]]:
    """All that an earlier `apply`, or a merged branch, may have left at each path."""
    versions = defaultdict(set)
    for run in runs:
        if replaced := run.state.settings.replaced:
            for path in run.program(replaced):
                versions[path].add(_key(run.seed.get(path)))
        for number in run.state.attempts:
            for path, file in run.changes(number).items():
                versions[path].add(_key(file))
    return versions


def _answers(runs: list[StoredRun]) -> set[str | None]:
    """Every answer that the runs keep, so that writing over one loses nothing."""
    kept = {each.answer for run in runs for each in run.state.attempts.values()}
    begun = (run.blob(run.state.settings.beginning.answer) for run in runs)
    return {*kept, *(_key(File(each)) for each in begun)}


def _key(file: File | None) -> str | None:
    return digest(file.plain) if file else None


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


@click.command()
@run_argument
@attempt_option
@click.option(
    "--to", type=click.Path(file_okay=False, path_type=Path), help="By default, the seed's folder."
)
@json_option
def apply(run: str | None, attempt: int | None, to: Path | None, as_json: bool) -> None:
    """Write the winning program of RUN to a folder. Local edits are never overwritten.

    \b
    harness apply
    harness apply --attempt 7 --to seventh
    """
    written, removed = apply_attempt(open_run(run), attempt, to)
    for path in removed:
        click.echo(inert(f"removed {path}"), err=as_json)
    if written or as_json or not removed:
        emit(
            [str(path) for path in written],
            as_json,
            lambda paths: "\n".join(f"wrote {path}" for path in paths) or "Nothing to change.",
        )
