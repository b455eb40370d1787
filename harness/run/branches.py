"""Keeps the git repository in step with the run: a commit an attempt, a branch a lineage."""

import re

from harness.model import SEED, Verdict
from harness.search.state import Attempt, Lineage
from harness.store.repo import Repo
from harness.store.runs import StoredRun

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Branches:
    def __init__(self, run: StoredRun) -> None:
        self.run, self.state = run, run.state
        self.repo = Repo(run.repo_path, run.seed)

    def commit(self, attempt: Attempt, verdict: Verdict) -> str | None:
        """None if it changed nothing."""
        changes, parents = self.run.changes(attempt.number), attempt.assignment.parents
        if parents and changes == self.run.changes(parents[0]):
            return None
        commits = [self.base(each) for each in parents]
        return self.repo.commit(changes, commits, _message(attempt, verdict), attempt.ended_at)

    def base(self, number: int) -> str:
        """The commit that holds this attempt's program."""
        attempt = self.state.attempts[number]
        while not attempt.commit and attempt.assignment.parents:
            attempt = self.state.attempts[attempt.assignment.parents[0]]
        return attempt.commit or ""

    def show(self, attempt: Attempt) -> None:
        if attempt.commit:
            self.repo.point(
                "heads/seed" if attempt.number == SEED else f"attempts/{attempt.number}",
                attempt.commit,
            )
        if attempt.number == SEED:
            self.repo.check_out_seed()
        else:
            self._show_lineage(self.state.lineages[attempt.assignment.lineage])
        self.show_best()

    def show_best(self) -> None:
        if self.state.seed.commit:
            self.repo.point("heads/best", self.base((self.state.best or self.state.seed).number))

    def rebuild(self) -> None:
        """Mends whatever a crash, or a move to another machine, left missing."""
        for attempt in self.state.attempts.values():
            if attempt.commit and attempt.first and not self.repo.has(attempt.commit):
                self.commit(attempt, attempt.first)
            if attempt.verdict:
                self.show(attempt)

    def _show_lineage(self, lineage: Lineage) -> None:
        """Its best attempt, else its latest commit, else what it began from."""
        committed = (each for each in reversed(lineage.attempts) if each.commit)
        tip = lineage.best or next(committed, lineage.attempts[0])
        self.repo.point(f"heads/lineage/{lineage.name}", self.base(tip.number))


def _message(attempt: Attempt, verdict: Verdict) -> str:
    outcome = f"scored {verdict.score!r}" if verdict.score is not None else verdict.kind
    if attempt.number == SEED:
        return f"Seed: {outcome}"
    assignment = attempt.assignment
    paragraphs = [
        f"Attempt {attempt.number}, {assignment.operator}: {outcome}",
        attempt.summary,
        verdict.reason,
        f"Verdict: {verdict.kind}\nGeneration: {assignment.generation}\n"
        f"Lineage: {assignment.lineage}",
    ]
    return _CONTROL.sub("?", "\n\n".join(filter(None, paragraphs)))
