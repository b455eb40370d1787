"""The sandbox that a problem is judged in, and judging outside any run, which needs no agents."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from harness.errors import UserError
from harness.files import remove
from harness.judge.builds import Builds
from harness.judge.judge import Judge
from harness.manifest import Beginning
from harness.model import Answers, Blobs, keep
from harness.problem.contents import FrozenProblem, Problem
from harness.problem.environment import runtime_for
from harness.problem.load import private_paths
from harness.run.cluster import token_files
from harness.sandbox import canary
from harness.sandbox.sandbox import Sandbox
from harness.store import scratch
from harness.store.runs import places_of_runs

SLOT_PREFIX = "slot-"


@contextmanager
def proven_sandbox(
    source: Path,
    enabled: bool,
    problem: Problem,
    cwd: Path = Path(),
    deny: Iterable[Path] = (),
    backend: str | None = None,
) -> Iterator[Sandbox]:
    hidden = private_paths(source, problem.manifest, cwd)
    private = [*places_of_runs(), scratch.base(), *hidden, *token_files(), *deny]
    sandbox, _ = canary.first_that_holds(enabled, private, runtime_for(problem, source), backend)
    with closing(sandbox):
        yield sandbox


@contextmanager
def judging(problem: Problem, source: Path, confined: bool) -> Iterator[Judge]:
    """Outside any run, but in the same kind of place, so that what scores here scores there."""
    root = scratch.new_folder()
    try:
        with proven_sandbox(source, confined, problem) as sandbox:
            slot = root / f"{SLOT_PREFIX}trial"
            yield Judge(FrozenProblem(problem, root), sandbox, slot, Builds(root / "builds"))
    finally:
        remove(root)


def beginning(
    problem: Problem,
    source: Path,
    confined: bool,
    answer: bytes | None,
    must_score: Path | None,
    needs_fallback: bool,
    blobs: Blobs,
) -> Beginning:
    """Judges a run's first answer. One that does not score, as for its size, is left to agents."""
    if answer is None and not needs_fallback:
        return Beginning()
    given, refusal, stored = "", "", []
    with judging(replace(problem, answer=b""), source, confined) as judge:
        if answer is not None:
            verdict = judge.score({}, "train", blobs, "final", answers=Answers(stored=(answer,)))
            given, refusal = keep(blobs, answer), verdict.reason or ""
            if refusal and must_score:
                remedy = "Correct it. To hand it to the agents at another size, add --set params.…"
                raise UserError(must_score, f"the answer does not score: {refusal}", remedy)
            stored.append(verdict.answer)
        if needs_fallback and not any(stored):
            # The inherited program may fit only its old size, and the problem's own seed fits any.
            stored.append(judge.score({}, "train", blobs).answer)
    return Beginning(answer=given, refusal=refusal, verified=tuple(filter(None, stored)))
