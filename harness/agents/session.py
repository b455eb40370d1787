"""What an agent is given for one session, and what it gives back."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from harness.agents.snapshot import Snapshot
from harness.files import replace_file
from harness.judge.judge import Judge
from harness.manifest import Limits
from harness.model import (
    NO_ANSWERS,
    Answers,
    Assignment,
    Blobs,
    Changes,
    Conversation,
    Files,
    Replacement,
    Report,
    Spend,
    Verdict,
    digest,
)
from harness.problem.contents import FrozenProblem
from harness.problem.edits import EditRules
from harness.sandbox.sandbox import Sandbox
from harness.search.record import Record
from harness.search.skills import Skills
from harness.search.state import State
from harness.store.worktree import Commits, Worktree


class Continuation(NamedTuple):
    """A conversation for a session to go on with."""

    conversation: Conversation
    record: str
    prompt: str  # Takes the place of the job's own, which serves if the conversation is lost.


class History(NamedTuple):
    """A conversation as a session left it."""

    record: str  # In its CLI's own format, less the counts that the CLI would go on adding to.
    tokens: int


@dataclass(frozen=True)
class SessionJob:
    """Everything that differs between sessions. Plain data, so it can go to another machine."""

    assignment: Assignment
    prompt: str
    context: dict[str, Any]
    parent: Changes
    commits: Commits
    inspirations: dict[int, Changes]
    allowance: Spend
    skills: Skills
    restarts: int = 0
    unfinished: Changes | None = None  # What an interrupted session of this attempt left.
    measured: Changes | None = None  # The best that such a session measured, if it left another.
    notebook: Files = field(default_factory=dict)
    continuation: Continuation | None = None
    answers: Answers = NO_ANSWERS  # The parent's, and those that interrupted sessions found.
    others_answers: dict[int, bytes] = field(default_factory=dict)  # The inspirations'.
    record: Record | None = None  # What its commands show, if it can run any.
    state: State | None = None  # What an orchestrator's commands are checked against.

    @property
    def start(self) -> Changes:
        """The program that it finds. One that takes up its own conversation expects its edits."""
        held = self.continuation.conversation.attempts if self.continuation else ()
        return self.unfinished if self.key in held and self.unfinished is not None else self.parent

    @property
    def key(self) -> int:
        return self.assignment.attempt


@dataclass(frozen=True)
class Slot:
    """What one slot's sessions share."""

    root: Path
    frozen: FrozenProblem
    rules: EditRules
    worktree: Worktree
    sandbox: Sandbox


class SessionPaths:
    """A session's folders. Only `work`, `home`, `notebook` and `evaluator` are writable."""

    def __init__(self, root: Path) -> None:
        self.root, self.work, self.home = root, root / "work", root / "home"
        # The evaluator's copy lies where no command that sweeps the worktree meets it.
        self.evaluator = root / "evaluator"
        self.helpers, self.notebook = root / "helpers", root / "notebook"
        self.verified = root / "verified"  # The best answer so far, where a crash leaves it.
        self.brief = root / "brief"
        self.prompt, self.context = self.brief / "prompt.md", self.brief / "context.json"
        self.follow_up = self.brief / "follow-up.md"
        self.report = self.home / "report.json"
        # A later version must find these under the same names after a killed run.
        self.id, self.log, self.exit = root / "ticket", root / "log", root / "exit"
        self.best, self.busy, self.commands = root / "best", root / "busy", root / "commands"


class TrainScores:
    """The programs that one session has had scored on the train split."""

    def __init__(self, judge: Judge, job: SessionJob, paths: SessionPaths) -> None:
        self.judge, self._job, self._verified = judge, job, paths.verified
        self._best_answer: Verdict | None = None
        self._one_at_a_time = threading.Lock()
        self._verdicts: dict[object, Verdict] = {}
        self.best: Changes | None = None
        self._best_verdict: Verdict | None = None

    def known(self, changes: Changes, answer: bytes = b"") -> Verdict | None:
        return self._verdicts.get((frozenset(changes.items()), digest(answer)))

    def so_far(self) -> list[float | str]:
        verdicts = list(self._verdicts.values())  # Another thread may be adding one.
        return [each.kind if each.score is None else each.score for each in verdicts]

    def measure(self, changes: Changes, answer: bytes = b"") -> Verdict:
        """A program is evaluated once, however often it is asked for: the seeds are the same.

        `answer` is the session's own, which the program then finds in place of its parent's.
        """
        with self._one_at_a_time:
            if (verdict := self.known(changes, answer)) is None:
                blobs, answers = Blobs(), Answers(answer or self._job.answers.given)
                verdict = self.judge.score(changes, "train", blobs, answers=answers)
                if self.beats(verdict, self._best_verdict):
                    self.best, self._best_verdict = changes, verdict
                self._verdicts[frozenset(changes.items()), digest(answer)] = verdict
                # A look at how the parent does is no work of the session's, unless it gains.
                parents = Verdict("scored", self._job.context["parent"]["score"])
                if changes != self._job.parent or answer or self.beats(verdict, parents):
                    self._keep(verdict, blobs)
            return verdict

    def verify(self, answer: bytes) -> Verdict:
        """An answer that the session has stored."""
        with self._one_at_a_time:
            if (key := digest(answer)) not in self._verdicts:
                blobs, answers = Blobs(), Answers(stored=(answer,))
                self._verdicts[key] = self.judge.score({}, "train", blobs, "final", answers=answers)
                self._keep(self._verdicts[key], blobs)
            return self._verdicts[key]

    def best_answer(self) -> bytes:
        return self._verified.read_bytes() if self._verified.exists() else b""

    def _keep(self, verdict: Verdict, blobs: Blobs) -> None:
        if verdict.answer and self.beats(verdict, self._best_answer):
            self._best_answer = verdict
            replace_file(self._verified, blobs[verdict.answer])

    def try_out(self, changes: Changes, params: dict[str, Any]) -> Verdict:
        """With other params. Such a score compares with no other, so it is not kept."""
        with self._one_at_a_time:
            return self.judge.score(
                changes, "train", {}, answers=Answers(self._job.answers.given), params=params
            )

    def beats(self, one: Verdict, other: Verdict | None) -> bool:
        if one.score is None or other is None or other.score is None:
            return one.score is not None
        return self.judge.manifest.objective.sign * (one.score - other.score) > 0


@dataclass
class Session:
    job: SessionJob
    slot: Slot
    scores: TrainScores
    # An agent sets this to give its redacted transcript and its spend so far, to another thread.
    so_far: Callable[[], tuple[str, Spend]] | None = None

    def snapshot(self) -> Snapshot:
        transcript, spend = self.so_far() if self.so_far else ("", Spend())
        job, scores = self.job, self.scores.so_far()
        return Snapshot(
            job.key, job.restarts, self.prompt, scores, transcript, spend.usd, spend.tokens
        )

    @property
    def limits(self) -> Limits:
        return self.slot.frozen.problem.manifest.limits

    @cached_property
    def paths(self) -> SessionPaths:
        return SessionPaths(self.slot.root)

    @property
    def prompt(self) -> str:
        """What the agent is sent."""
        if not (continuation := self.job.continuation):
            return self.job.prompt
        if continuation.conversation.place == str(self.slot.root):
            return continuation.prompt
        return f"{continuation.prompt}\n{self.job.skills.render('moved', folder=self.paths.work)}"

    @property
    def record(self) -> str:
        """Of the conversation that it goes on with. A provider's cache needs it word for word."""
        if not (continuation := self.job.continuation):
            return ""
        if self.slot.sandbox.enabled:
            return continuation.record
        # Nothing would stop an old path from leading the agent into another session's worktree.
        return continuation.record.replace(continuation.conversation.place, str(self.slot.root))

    @property
    def id(self) -> str:
        """Marks what this session leaves in the slot, for `Agent.recover`."""
        return f"{self.job.key} {self.job.restarts}"


@dataclass(frozen=True)
class Outcome:
    """What a session gave back. It holds no secret."""

    report: Report
    transcript: str
    changes: Changes
    seconds: float  # Zero if the session never began.
    breach: Verdict | None = None
    interrupted: bool = False
    left_out: Changes = field(default_factory=dict)  # Edits that are no part of the program.
    earlier: Changes | None = None  # The best program that it measured, if it left another.
    replaced_for: Replacement | None = None  # Why that one is to be the attempt.
    notebook: Files | None = None  # None if it had no way to change the one that it was given.
    history: History | None = None
    follow_up: str | None = None  # What it was sent, if it went on with a conversation.
    place: str = ""  # Its slot.
    answer: bytes = b""  # The answer.json that it left, if that is not its parent's.
    verified: bytes = b""  # The best answer among those that it had scored.
    commands: tuple[tuple[str, ...], ...] = ()  # Those by which an orchestrator decided.


class Agent(Protocol):
    def check(self) -> str:
        """Raises UserError if it cannot run here; else says in a line what it is and who pays."""

    def work(self, session: Session) -> Outcome: ...

    def recover(self, session: Session) -> Outcome | None:
        """What this session left in the slot when its driver died, if it began there."""
