"""Turns a job into a result, in one slot's folders. It keeps nothing that a run depends on."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from harness.agents.registry import find_agent
from harness.agents.session import Brief, Desk, Outcome, Session
from harness.errors import Interrupted
from harness.events import Measured, SessionEnded, SessionInterrupted
from harness.judge.judge import Judge
from harness.judge.meter import Meter
from harness.model import Blobs, Report, SessionResult, Verdict, keep, shorten
from harness.problem import Frozen
from harness.problem.edits import EditRules
from harness.problem.sameness import fingerprint, growth
from harness.run.jobs import Job, Result, ScoringJob
from harness.sandbox.owner import Sandbox
from harness.store.packing import pack
from harness.store.worktree import Worktree

SLOT_PREFIX = "slot-"
_SUMMARY_CHARACTERS = 4000


class Worker:
    def __init__(self, root: Path, frozen: Frozen, sandbox: Sandbox, git_dir: Path) -> None:
        self.root, self.frozen, self.sandbox, self.git_dir = root, frozen, sandbox, git_dir
        self.problem = frozen.problem
        root.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(root / "lock", thread_local=False)
        self._lock.acquire()

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.frozen, self.sandbox, self.root)

    @cached_property
    def desk(self) -> Desk:
        worktree = Worktree(self.root / "work", self.git_dir, self.root.name)
        return Desk(self.root, self.frozen, EditRules(self.problem), worktree, self.sandbox)

    def do(self, job: Job) -> Result | None:
        """None for a scoring that was interrupted."""
        if isinstance(job, ScoringJob):
            return self._score(job)
        try:
            agent = find_agent(job.brief.assignment.agent, self.problem.manifest)
            return self._result(job.brief, agent.work(self._session(job.brief)))
        except Interrupted:
            return self.never_began(job.brief)

    def recover(self, brief: Brief) -> Result | None:
        agent = find_agent(brief.assignment.agent, self.problem.manifest)
        outcome = agent.recover(self._session(brief))
        return self._result(brief, outcome) if outcome else None

    def never_began(self, brief: Brief) -> Result:
        return self._result(brief, Outcome(Report(), "", brief.parent, 0, interrupted=True))

    def close(self) -> None:
        self._lock.release()

    def _score(self, job: ScoringJob) -> Result | None:
        blobs: Blobs = {}
        try:
            verdict = self.judge.measure(job.changes, job.key.purpose, job.key.round, blobs)
        except Interrupted:
            return None
        return Result(Measured(*job.key, verdict), blobs)

    def _session(self, brief: Brief) -> Session:
        return Session(brief, self.desk, Meter(self.judge))

    def _result(self, brief: Brief, outcome: Outcome) -> Result:
        blobs: Blobs = {}
        report, changes, seed = outcome.report, outcome.changes, self.problem.seed
        is_unchanged = changes == brief.parent
        # What a session left before an outage was paid for, so it is scored like any other.
        goes_again = outcome.interrupted or bool(report.trouble and is_unchanged)
        is_cheat = outcome.breach and outcome.breach.kind == "disqualified"
        verdict = outcome.breach
        if is_unchanged and not verdict and not goes_again:
            kind = "agent_failed" if report.failure else "unchanged"
            verdict = Verdict(kind, reason=report.failure or "the session changed no editable file")  # type: ignore[arg-type]
        result = SessionResult(
            replace(
                report,
                summary=_storable(report.summary),
                failure=report.failure and _storable(report.failure),
            ),
            program=pack(changes, blobs),
            fingerprint=fingerprint(seed, changes),
            size=growth(seed, changes),
            prompt=keep(blobs, brief.prompt),
            transcript=keep(blobs, outcome.transcript),
            seconds=round(outcome.seconds, 6),
            verdict=verdict and replace(verdict, reason=_storable(verdict.reason or "")),
        )
        event = SessionInterrupted if goes_again and not is_cheat else SessionEnded
        return Result(event(brief.assignment.attempt, result), blobs)


def _storable(text: str) -> str:
    return shorten(text, _SUMMARY_CHARACTERS).encode(errors="replace").decode()
