"""Which problem a resumed run goes on with, so that old scores and new never mix."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness.errors import UserError
from harness.manifest.scoring import changed_key
from harness.model import Files
from harness.problem import Problem, read_problem
from harness.problem.contents import MANIFEST, bears_on_scores
from harness.problem.kit_version import kit_digest
from harness.problem.parsing import parse_manifest
from harness.store.packing import unpack_files
from harness.store.runs import StoredRun


class Resumption(NamedTuple):
    problem: Problem
    rescore: bool
    notices: list[str]


def stored_problem(run: StoredRun) -> Problem:
    files = unpack_files(run.state.started.problem, run.journal.blob)
    return Problem(run.state.manifest, files, run.seed)


def resumption(run: StoredRun, overrides: Sequence[str], adopt: bool) -> Resumption:
    state, source, cwd = run.state, Path(run.state.settings.source), Path(run.state.settings.cwd)
    frozen = stored_problem(run)
    manifest = parse_manifest(frozen.files[MANIFEST].content, source / MANIFEST, overrides)
    problem, notices = replace(frozen, manifest=manifest), []
    # With no score yet there is nothing to mix, and a mended evaluator should simply work.
    adopt = adopt or (len(state.attempts) == 1 and state.seed.score is None and source.is_dir())
    if adopt:
        problem = read_problem(source, overrides, cwd)
        if len(state.attempts) > 1 or state.settings.origin:
            if problem.seed != run.seed and not state.settings.origin:
                notices.append("The seed has changed. The run keeps its own: attempts build on it.")
            problem = replace(problem, seed=run.seed)
    elif changed := _changed_on_disk(source, overrides, cwd, problem):
        notices.append(
            f"{source} has changed since the run began ({changed}). The run keeps its frozen "
            "copy. To adopt the change and score again: harness resume --rescore"
        )
    key = changed_key(state.manifest, problem.manifest)
    if kit_digest(problem) != state.settings.kit:
        key = key or "the version of harness.kit, which the evaluator imports,"
    if key and not adopt:
        raise UserError(run.name, f"changing {key} would mix two kinds of score", "Add --rescore")
    is_changed = (
        _scoring_files(frozen.files) != _scoring_files(problem.files) or problem.seed != run.seed
    )
    return Resumption(problem, bool(key) or is_changed, notices)


def _changed_on_disk(
    source: Path, overrides: Sequence[str], cwd: Path, frozen: Problem
) -> str | None:
    if not source.is_dir():
        return None
    try:
        now = read_problem(source, overrides, cwd).files
    except UserError as error:
        return error.cause
    paths = sorted(path for path in {*now, *frozen.files} if not path.startswith("skills/"))
    return ", ".join([path for path in paths if now.get(path) != frozen.files.get(path)][:5])


def _scoring_files(files: Files) -> Files:
    return {path: file for path, file in files.items() if bears_on_scores(path)}
