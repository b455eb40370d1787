"""Turns a job into a result, in one slot's folders. It keeps nothing that a run depends on."""

import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from harness import clock
from harness.activity import doing
from harness.agents.registry import find_agent
from harness.agents.session import Outcome, Session, SessionJob, SessionPaths, Slot, TrainScores
from harness.agents.snapshot import publishing
from harness.errors import Interrupted
from harness.events import Measured, SessionEnded, SessionInterrupted, SessionsReread
from harness.git import Repo
from harness.judge.builds import Build, Builds
from harness.judge.judge import Judge
from harness.model import (
    ANSWER,
    NO_ANSWERS,
    Answers,
    Blobs,
    Changes,
    Conversation,
    Earlier,
    File,
    Files,
    Report,
    Scoring,
    SessionResult,
    Spend,
    Verdict,
    keep,
    shorten,
    storable,
)
from harness.problem.contents import FrozenProblem, Problem
from harness.problem.duplicates import Sameness, growth
from harness.problem.edits import EditRules, Submission, as_polish, left_out_notice
from harness.resolved_agent import resolve
from harness.run.judging import SLOT_PREFIX
from harness.sandbox.sandbox import Sandbox
from harness.sandbox.system import cores
from harness.search import orchestrator, review
from harness.store.journal import pack, unpack
from harness.store.runs import StoredRun
from harness.store.scratch import Disk
from harness.store.worktree import Commits, Worktree

_SUMMARY_CHARACTERS = 4000
_CAUSES = {
    "cut_off": "The session was cut off",
    "edit_rules": "What the session left breaks the edit rules",
    "no_score": "What the session left has no score",
}


@dataclass(frozen=True)
class ScoringJob:
    key: Scoring
    changes: Changes
    answers: Answers = NO_ANSWERS


Job = SessionJob | ScoringJob


class FairSemaphore:
    """A semaphore that is first come, first served, so that no busy session starves the rest."""

    def __init__(self, places: int) -> None:
        self.places = self._free = places
        self._queue: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._queue.append(turn := threading.Event())
        turn.wait()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._queue:
                self._queue.popleft().set()
            else:
                self._free += 1


class JobResult(NamedTuple):
    event: SessionEnded | SessionInterrupted | Measured
    blobs: Blobs


class Machine:
    """What the workers of one driver, or of one Ray process, share."""

    def __init__(self, root: Path, problem: Problem, sandbox: Sandbox, git_dir: Path) -> None:
        self.root, self.problem, self.sandbox, self.git_dir = root, problem, sandbox, git_dir
        root.mkdir(parents=True, exist_ok=True)
        self.frozen, self.builds = FrozenProblem(problem, root), Builds(root / "builds")
        self.semaphore = FairSemaphore(problem.manifest.limits.evaluations_at_once(cores()))

    @cached_property
    def disk(self) -> Disk:
        return Disk(self.git_dir, self.root)

    @cached_property
    def sameness(self) -> Sameness:
        return Sameness(self.problem)

    @cached_property
    def seed_only(self) -> tuple[Path, str]:
        """A repository for sessions that must learn nothing of other attempts, and its commit."""
        repo, commit = repo_of_seed(self.root / "seed-only", self.problem)
        return repo.git_dir, commit

    def new_worker(self) -> "Worker":
        return Worker(Path(tempfile.mkdtemp(prefix=SLOT_PREFIX, dir=self.root)), self)

    def recover(self, slots: Iterable[Path], jobs: Sequence[SessionJob]) -> list[JobResult]:
        """What these sessions left in slots whose workers have died."""

        def search(slot: Path) -> JobResult | None:
            return next(filter(None, map(Worker(slot, self).recover, jobs)), None)

        with ThreadPoolExecutor(64) as threads:  # Each may wait for a session to wind down.
            return list(filter(None, threads.map(search, slots)))


class Worker:
    """Does one job at a time, in its slot."""

    def __init__(self, root: Path, machine: Machine) -> None:
        self.root, self.machine, self.problem = root, machine, machine.problem

    @cached_property
    def judge(self) -> Judge:
        return _QueuingJudge(self.machine, self.root)

    @cached_property
    def slot(self) -> Slot:
        machine = self.machine
        worktree = Worktree(self.root / "work", machine.git_dir)
        worktree.links = machine.sandbox.runtime.links
        return Slot(self.root, machine.frozen, EditRules(self.problem), worktree, machine.sandbox)

    def do(self, job: Job) -> JobResult | None:
        """None for a scoring that was interrupted."""
        return self._score(job) if isinstance(job, ScoringJob) else self._work(job)

    def recover(self, job: SessionJob) -> JobResult | None:
        agent = find_agent(job.assignment.agent, self.problem.manifest)
        booted_at = time.time() - clock.uptime()
        has_rebooted = self.root.stat().st_mtime < booted_at
        outcome = agent.recover(self._session(job))
        if outcome and outcome.breach and has_rebooted:
            # A power cut empties the files that were written just before it.
            outcome = replace(outcome, breach=None, interrupted=True)
        return _result(self.machine, job, outcome) if outcome else None

    def _work(self, job: SessionJob) -> JobResult:
        self.machine.disk.require_room()
        agent = find_agent(job.assignment.agent, self.problem.manifest)
        session = self._session(job)
        session.paths.verified.unlink(missing_ok=True)
        try:
            with publishing(self.root, session.snapshot):
                outcome = agent.work(session)
        except Interrupted:
            return vanished(self.machine, job, may_have_begun=False)
        outcome = replace(outcome, verified=outcome.verified or session.scores.best_answer())
        is_suspect = _may_lack_a_write(self.problem.seed, job, outcome)
        if self.machine.disk.is_full(is_suspect) and is_suspect:
            outcome = replace(outcome, interrupted=True)
        return _result(self.machine, job, outcome)

    def _score(self, job: ScoringJob) -> JobResult | None:
        blobs: Blobs = {}
        try:
            with doing(f"attempt {job.key.attempt} ({job.key.purpose})"):
                verdict = self.judge.measure(job.changes, *job.key[1:], blobs, job.answers)
        except Interrupted:
            return None
        if verdict.limit != "limits.disk_mb":
            self.machine.disk.require_room(verdict.score is None)  # It may be the disk's doing.
        return JobResult(Measured(*job.key, verdict), blobs)

    def _session(self, job: SessionJob) -> Session:
        git_dir = self.machine.git_dir
        if not (job.assignment.informed or job.parent):
            git_dir, seed = self.machine.seed_only
            job = replace(job, commits=Commits(seed, seed))
        self.slot.worktree.source = git_dir
        return Session(job, self.slot, TrainScores(self.judge, job, SessionPaths(self.root)))


class _QueuingJudge(Judge):
    """Waits for a core, whether it scores an attempt or serves a session."""

    def __init__(self, machine: Machine, root: Path) -> None:
        super().__init__(machine.frozen, machine.sandbox, root, machine.builds)
        self._semaphore = machine.semaphore

    def score(self, *arguments: Any, **options: Any) -> Verdict:
        with self._semaphore:
            return super().score(*arguments, **options)

    def build(self, changes: Changes) -> Build:
        with self._semaphore:
            return super().build(changes)


def repo_of_seed(path: Path, problem: Problem) -> tuple[Repo, str]:
    """A repository beside the run's own, and the seed's commit in it. Workers may share it."""
    repo = Repo(path, lambda: problem.seed)
    with FileLock(f"{path}.lock"):
        if not repo.git_dir.exists():
            repo.mend()
        return repo, repo.commit({}, [], "Seed", 0)


def vanished(machine: Machine, job: SessionJob, may_have_begun: bool) -> JobResult:
    """For a session that left no trace. If it may have begun, it may have spent its share."""
    report = Report(failure="its machine was lost" if may_have_begun else None)
    agent = resolve(job.assignment.agent, machine.problem.manifest)
    # For any other agent, its dearest session says more.
    if may_have_begun and agent.is_held_to_share:
        report = replace(report, spend=job.allowance, assumed=job.allowance, needed=Spend())
    outcome = Outcome(report, "", job.parent, 0.001 * may_have_begun, interrupted=True)
    return _result(machine, job, outcome)


def _may_lack_a_write(seed: Files, job: SessionJob, outcome: Outcome) -> bool:
    """A write to a full disk leaves its file empty. A new one may be so by design."""

    def before(path: str) -> File | None:
        return job.parent.get(path, seed.get(path))

    edits = {path: file for path, file in outcome.changes.items() if file != before(path)}
    empty = [path for path, file in edits.items() if file and not file.content]
    is_all_empty = len(empty) == len(edits) and job.parent.keys() <= outcome.changes.keys()
    return (
        bool(outcome.report.failure)
        or (is_all_empty and not outcome.answer)
        or any(map(before, empty))
    )


def _result(machine: Machine, job: SessionJob, outcome: Outcome) -> JobResult:
    """What the journal keeps of a session."""
    seed, sameness = machine.problem.seed, machine.sameness
    blobs: Blobs = {}
    report = replace(
        outcome.report,
        summary=_shortened(outcome.report.summary),
        failure=outcome.report.failure and _shortened(outcome.report.failure),
    )
    prompt, transcript = (
        keep(blobs, outcome.follow_up or job.prompt),
        keep(blobs, outcome.transcript),
    )
    result = SessionResult(report, "", "", 0, prompt, transcript, round(outcome.seconds, 6))
    notebook = job.notebook if outcome.notebook is None else outcome.notebook
    if (notebook or job.notebook) and not job.assignment.only_answers:
        result = replace(result, notebook=pack(notebook, blobs))
    result = _with_conversation(result, job, outcome, blobs)
    last = Submission(outcome.changes, outcome.breach, outcome.left_out)
    if job.assignment.kind == "polish":
        last = as_polish(machine.problem, job.parent, last)
    if not job.assignment.only_answers:
        found = (keep(blobs, each) for each in (*job.answers.stored, outcome.verified) if each)
        left = keep(blobs, outcome.answer) if outcome.answer else ""
        result = replace(result, answer=left, verified=tuple(found))
    if last.left_out or outcome.earlier is not None or (last.breach and result.answers):
        result = replace(result, written=pack({**last.changes, **last.left_out}, blobs))
    if outcome.earlier is not None:
        keys = pack(outcome.earlier, blobs), pack(last.changes, blobs)
        result = replace(result, earlier=Earlier(*keys, outcome.replaced_for))
    earlier = Submission(outcome.earlier or {})
    result = _with_program(result, last, earlier, job.parent, seed, sameness, blobs)
    if job.assignment.kind == "review":
        result = replace(result, verdict=review.verdict(report))
    # What a session left before an outage was paid for, so it is scored like any other.
    left_nothing = outcome.changes in (job.parent, job.start) and not (
        outcome.replaced_for or outcome.answer
    )
    goes_again = outcome.interrupted or bool(report.trouble and left_nothing)
    if job.assignment.kind == "orchestrator":
        answer = "" if report.failure else storable(outcome.report.summary)
        result = replace(result, commands=outcome.commands or (*orchestrator.commands_in(answer),))
        is_outage = report.trouble == "outage"  # After any other failure, the policy plans.
        goes_again = outcome.interrupted or (is_outage and not result.commands)
    is_cheat = outcome.breach and outcome.breach.kind == "disqualified"
    event = SessionInterrupted if goes_again and not is_cheat else SessionEnded
    return JobResult(event(job.assignment.attempt, result), blobs)


def submitted(
    problem: Problem, changes: Changes, parent: Changes, summary: str, blobs: Blobs
) -> SessionResult:
    """For a program from outside the run, which meets the rules as if a session had left it."""
    result = SessionResult(Report(_shortened(summary)), "", "", 0, "", "")
    if problem.manifest.objective.record and (answer := changes.get(ANSWER)):
        result = replace(result, answer=keep(blobs, answer.content))
        changes = {path: file for path, file in changes.items() if path != ANSWER}
    last, sameness = EditRules(problem).admit({}, changes), Sameness(problem)
    return _with_program(result, last, Submission({}), parent, problem.seed, sameness, blobs)


def _with_conversation(
    result: SessionResult, job: SessionJob, outcome: Outcome, blobs: Blobs
) -> SessionResult:
    held = job.continuation.conversation.attempts if job.continuation and outcome.follow_up else ()
    earlier = tuple(each for each in held if each != job.key)
    conversation = None
    if history := outcome.history:
        record, agent = keep(blobs, history.record), job.assignment.agent
        conversation = Conversation(
            record, agent, (*earlier, job.key), history.tokens, outcome.place
        )
    return replace(result, conversation=conversation, continues=earlier[-1] if earlier else None)


def reread(run: StoredRun, problem: Problem) -> tuple[SessionsReread, Blobs] | None:
    """The unjudged attempts of which this problem's edit rules make something else.

    The same rules must always give the same program, since verdicts are kept by attempt and rules.
    """
    rules, sameness = EditRules(problem), Sameness(problem)
    results: dict[int, SessionResult] = {}
    blobs: Blobs = {}

    def program(key: str) -> Changes:
        return unpack(key, lambda each: blobs[each] if each in blobs else run.journal.blob(each))

    for number in sorted(run.state.unjudged):
        attempt = run.state.attempts[number]
        if not (old := attempt.session):
            continue
        if old.verdict and (old.verdict.limit or old.verdict.kind == "disqualified"):
            continue  # The first was not kept whole, and no rule excuses the second.
        first = attempt.assignment.parent
        parent = program(results[first].program) if first in results else run.changes(first)
        last = rules.admit({}, program(written := old.written or old.program))
        if attempt.assignment.kind == "polish":
            last = as_polish(problem, parent, last)
        earlier = rules.admit({}, program(old.earlier.program) if old.earlier else {})
        new = _with_program(old, last, earlier, parent, problem.seed, sameness, blobs)
        if new.program != old.program:
            new = replace(new, written=written)
        elif old.verdict and old.verdict.kind in ("unchanged", "agent_failed"):
            new = replace(new, verdict=old.verdict)  # Its reason may say more than ours.
        if new != old:
            results[number] = new
    return (SessionsReread(results), blobs) if results else None


def _with_program(
    result: SessionResult,
    last: Submission,
    earlier: Submission,
    parent: Changes,
    seed: Files,
    sameness: Sameness,
    blobs: Blobs,
) -> SessionResult:
    chosen, notices = last, [left_out_notice(last.left_out)]
    if (known := result.earlier) and known.cause:
        # Other rules may make a whole program of what it left, and then that is the attempt.
        is_as_it_was = known.cause != "edit_rules" and pack(last.changes, blobs) == known.last
        if last.breach or is_as_it_was:
            chosen = earlier
            notices.append(
                f"{_CAUSES[known.cause]}, so this attempt is the best program that it measured "
                "earlier, which its own words may not describe"
            )
    changes, verdict, failure = chosen.changes, chosen.breach, result.report.failure
    if result.answers and verdict and verdict.kind != "disqualified":
        notices += [f"Only its answer counts: {_shortened(verdict.reason or '')}"] * (
            changes != parent
        )
        changes, verdict = parent, None
    if not (verdict or result.answers) and changes == parent:
        reason = failure or "the session changed no editable file"
        verdict = Verdict("agent_failed" if failure else "unchanged", reason=reason)
    return replace(
        result,
        program=pack(changes, blobs),
        fingerprint=sameness.fingerprint(changes),
        form=sameness.form(changes),
        size=growth(seed, changes),
        verdict=verdict and replace(verdict, reason=_shortened(verdict.reason or "")),
        notice=". ".join(filter(None, notices)),
    )


def _shortened(text: str) -> str:
    return storable(shorten(text, _SUMMARY_CHARACTERS))


def slots_in(scratches: Path) -> list[Path]:
    """Those of every driver that a run has had."""
    return sorted(each.resolve() for each in scratches.glob(f"*/{SLOT_PREFIX}*"))
