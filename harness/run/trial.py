"""Scoring outside any run."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.folder import Folder, remove
from harness.judge.judge import Judge
from harness.model import Changes, Verdict
from harness.problem import Frozen, Problem
from harness.problem.edits import EditRules
from harness.run.site import proven_sandbox


@contextmanager
def judging(problem: Problem, source: Path, confined: bool) -> Iterator[Judge]:
    scratch = Path(tempfile.mkdtemp(prefix="harness-")).resolve()
    try:
        with proven_sandbox(source, confined, problem) as sandbox:
            yield Judge(Frozen(problem, scratch), sandbox, scratch)
    finally:
        remove(scratch)


def program_in(workspace: Path, problem: Problem) -> tuple[Changes, Verdict | None]:
    """A folder's program, and the edit rule that it breaks."""
    folder = Folder(workspace)
    folder.files = problem.seed
    return EditRules(problem).read(folder, {})
