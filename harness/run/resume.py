"""What a resumed run goes on with: which problem, and what the last driver's sessions left."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness.errors import UserError, some
from harness.files import remove
from harness.judge.kit_versions import kit_versions
from harness.manifest import changed_key
from harness.model import Files, differing
from harness.problem.contents import MANIFEST, Problem
from harness.problem.load import read_problem
from harness.problem.parser import parse_manifest
from harness.run.driver import Recorder
from harness.run.pool import Pool
from harness.run.worker import Machine, slots_in, vanished
from harness.search.skills import Skills
from harness.store import scratch
from harness.store.journal import unpack_files
from harness.store.runs import StoredRun
from harness.store.upstream import Upstream


class Resumption(NamedTuple):
    problem: Problem
    rescore: bool
    notices: list[str]


def stored_problem(run: StoredRun) -> Problem:
    files = unpack_files(run.state.started.problem, run.journal.blob)
    return Problem(run.state.manifest, files, run.seed, run.state.settings.salt)


def resumption(run: StoredRun, overrides: Sequence[str], adopt: bool) -> Resumption:
    state, source, cwd = run.state, Path(run.state.settings.source), Path(run.state.settings.cwd)
    frozen = stored_problem(run)
    manifest = parse_manifest(frozen.files[MANIFEST].content, source / MANIFEST, overrides, True)
    problem, notices = replace(frozen, manifest=manifest), []
    # With no score yet there is nothing to mix, and a mended evaluator should simply work.
    has_failed = state.seed.score is None or (state.ending and state.ending.state == "failed")
    adopt = adopt or bool(len(state.attempts) == 1 and has_failed and source.is_dir())
    try:
        now = read_problem(source, overrides, cwd) if source.is_dir() or adopt else frozen
        changed = _changed_files(now.files, frozen.files)
    except UserError as error:
        if adopt:
            raise
        now, changed = frozen, error.cause
    if adopt:
        # The run keeps its seeds, unless it had no other split than train.
        is_kept = state.settings.salt or set(state.manifest.evaluator.splits) != {"train"}
        problem = replace(now, salt=frozen.salt) if is_kept else now
        if len(state.attempts) > 1 or state.settings.origin:
            problem = replace(problem, seed=run.seed)
    elif changed:
        notices.append(
            f"{source} has changed since the run began ({changed}). The run keeps its frozen "
            "copy. To adopt the change and score again: harness resume --rescore"
        )
    if now is not frozen and problem.seed is not now.seed:
        notices += _drift(run, now.seed)
    key = changed_key(state.manifest, problem.manifest)
    if key and not adopt:
        raise UserError(run.name, f"changing {key} would mix two kinds of score", "Add --rescore")
    if is_upgraded := kit_versions(frozen) != state.settings.kit_versions:
        notices.append(
            "This version of harness.kit measures differently, so the run's programs are scored "
            "again before it goes on. No attempt is lost."
        )
    is_changed = not problem.scores_like(frozen)
    return Resumption(problem, bool(key) or is_changed or is_upgraded, notices)


def _changed_files(now: Files, frozen: Files) -> str:
    paths = sorted(path for path in {*now, *frozen} if not path.startswith("skills/"))
    return some([path for path in paths if now.get(path) != frozen.get(path)])


def _drift(run: StoredRun, today: Files) -> list[str]:
    """Says so if the user's code is no longer what the run builds on."""
    upstream = Upstream(run)
    moved, paths = upstream.moved(), differing(upstream.seed, today)
    if not (moved or paths):
        return []
    what = f"{moved.branch} has moved since the run began" if moved else "The seed has changed"
    if not paths:
        return [f"{what}, but the seed's files are the same."]
    again = f"harness start {shlex.quote(run.state.settings.source)} --from {run.name}"
    return [
        f"{what} ({some(paths)}). The run keeps its own seed: attempts build on it. "
        f"To go on from today's code: {again}"
    ]


def recover_sessions(
    recorder: Recorder, skills: Skills, problem: Problem, machine: Machine, pool: Pool
) -> None:
    """The problem is the one that they began under: by a newer evaluator all would have cheated."""
    jobs = [recorder.session_job(each, skills) for each in sorted(recorder.state.in_session)]
    if not jobs:
        return
    if problem != machine.problem:
        machine = Machine(machine.root / "before", problem, machine.sandbox, machine.git_dir)
    slots = slots_in(recorder.run.scratches)
    found = {each.event.attempt: each for each in machine.recover(slots, jobs)}
    if missing := [each for each in jobs if each.assignment.attempt not in found]:
        found |= {each.event.attempt: each for each in pool.recover_elsewhere(problem, missing)}
    for job in jobs:
        result = found.get(job.assignment.attempt)
        recorder.take(result or vanished(machine, job, may_have_begun=not slots))


def clear_scratch(run: StoredRun, keep: Path | None = None) -> None:
    """For the holder of the lease, when no session is in flight."""
    run.journal.lease.check()
    for link in run.scratch_links():
        if link != keep:
            scratch.discard(link)
    if not keep:
        remove(run.scratches)
