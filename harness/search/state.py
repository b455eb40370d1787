"""A run's state: a fold over its events, so the driver and every view agree."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, assert_never

from harness import events
from harness.manifest import Manifest, Settings
from harness.model import SEED, Assignment, Purpose, SessionResult, Spend, Verdict
from harness.search.accounts import Accounts

Rank = tuple[float, int, int]  # Less is better: merit negated, then size, then attempt number.


@dataclass(slots=True)
class Attempt:
    assignment: Assignment
    session: SessionResult | None = None
    interruptions: tuple[SessionResult, ...] = ()
    verdict: Verdict | None = None
    measured: dict[tuple[Purpose, int], Verdict] = field(default_factory=dict)
    commit: str | None = None
    score: float | None = None  # What it ranks by; None if it does not rank.
    rank: Rank | None = None
    children: int = 0
    ended_at: float = 0.0  # When its session ended.
    elapsed: float = 0.0  # The run's running time when it was judged.

    @property
    def number(self) -> int:
        return self.assignment.attempt

    @property
    def summary(self) -> str:
        return self.session.report.summary if self.session else ""

    @property
    def spend(self) -> Spend:
        sessions = (*self.interruptions, *filter(None, [self.session]))
        return sum((each.report.spend for each in sessions), Spend())


@dataclass(slots=True)
class Lineage:
    name: str
    strategy: str | None
    attempts: list[Attempt] = field(default_factory=list)
    best: Attempt | None = None
    state: Literal["alive", "pruned", "disqualified"] = "alive"
    reason: str | None = None


class State:
    """Changed in place, and no step reads all attempts: the cost of an event stays flat."""

    started: events.RunStarted
    settings: Settings
    manifest: Manifest

    def __init__(self) -> None:
        self.attempts = {SEED: Attempt(Assignment(SEED, 0, "seed", "seed", parents=()))}
        self.lineages: dict[str, Lineage] = {}
        self.alive: dict[str, Lineage] = {}
        self.generation = 0
        # An attempt passes through these three in turn.
        self.waiting: set[int] = set()
        self.in_session: dict[int, Spend] = {}  # With the allowance of each.
        self.unjudged = {SEED}
        self.accounts = Accounts()
        self.strategy_uses: Counter[str] = Counter()  # Has every strategy ever on offer.
        self.originals = {"": SEED}  # Fingerprint to the first attempt that had it.
        self.spare_verdicts: dict[str, Verdict] = {}  # By program; see `_claim`.
        self.evaluator_errors: set[int] = set()
        self.ending: events.RunEnded | None = None
        self.created_at = self.updated_at = self.elapsed = 0.0
        self._ranking: list[Rank] = []
        self._generations_by_score: defaultdict[float, list[int]] = defaultdict(list)

    @property
    def seed(self) -> Attempt:
        return self.attempts[SEED]

    @property
    def pending(self) -> bool:
        return bool(self.waiting or self.in_session or self.unjudged)

    def ranked(self) -> Iterator[Attempt]:
        """Every attempt that has a score, the seed too, best first."""
        return (self.attempts[rank[-1]] for rank in self._ranking)

    @property
    def best(self) -> Attempt | None:
        if self.ending and self.ending.winner is not None:
            return self.attempts[self.ending.winner]
        return next(self.ranked(), None)

    @property
    def generations_without_gain(self) -> int:
        if self.best is None or self.best.score is None:
            return self.generation
        return self.generation - min(self._generations_by_score[self.best.score])

    def apply(self, event: events.Event, at: float) -> None:
        if not (self.ending or isinstance(event, events.RunStarted)):
            self.elapsed += at - self.updated_at
        self.created_at, self.updated_at = self.created_at or at, at
        match event:
            case events.RunStarted():
                self._start(event)
            case events.Planned():
                self._plan(event)
            case events.SessionStarted(number, allowance):
                self.waiting.remove(number)
                self.in_session[number] = allowance
            case events.SessionInterrupted(number, result):
                self._leave_session(number, result, at).interruptions += (result,)
                self.waiting.add(number)
            case events.SessionEnded(number, result):
                self._leave_session(number, result, at).session = result
                self.unjudged.add(number)
                self._claim(self.attempts[number], result)
            case events.AttemptJudged(number, verdict, commit):
                self._judge(self.attempts[number], verdict, commit)
            case events.Measured(number, purpose, round, verdict):
                self._measure(self.attempts[number], purpose, round, verdict)
            case events.RunEnded():
                self.ending = event
            case _:
                assert_never(event)

    def _start(self, event: events.RunStarted) -> None:
        self.started, self.settings, self.manifest = event, event.settings, event.settings.manifest
        self.seed.ended_at, self.ending = self.created_at, None
        self.accounts.forgive()
        for number in self.evaluator_errors | ({SEED} if self.seed.score is None else set()):
            self._reopen(self.attempts[number])
        self.evaluator_errors.clear()

    def _plan(self, event: events.Planned) -> None:
        self.strategy_uses.update(dict.fromkeys(event.new_strategies, 0))
        for name, reason in event.pruned.items():
            self._retire(name, "pruned", reason)
        for assignment in event.assignments:
            attempt = self.attempts[assignment.attempt] = Attempt(assignment)
            if (name := assignment.lineage) not in self.lineages:
                self.alive[name] = self.lineages[name] = Lineage(name, assignment.strategy)
                self.strategy_uses.update(filter(None, [assignment.strategy]))
            self.lineages[name].attempts.append(attempt)
            for parent in assignment.parents:
                self.attempts[parent].children += 1
            self.waiting.add(attempt.number)
            self.generation = max(self.generation, assignment.generation)

    def _leave_session(self, number: int, result: SessionResult, at: float) -> Attempt:
        attempt = self.attempts[number]
        attempt.ended_at = at
        del self.in_session[number]
        self.accounts.add(attempt.assignment.agent, result, at)
        return attempt

    def _claim(self, attempt: Attempt, result: SessionResult) -> None:
        """Of equal programs the lowest number is the original, whichever session ends first."""
        if result.verdict:
            return
        twin = self.attempts[self.originals.setdefault(result.fingerprint, attempt.number)]
        if twin.number > attempt.number and not twin.children:
            self.originals[result.fingerprint] = attempt.number
            if twin.verdict and twin.session and twin.verdict.kind != "evaluator_error":
                self.spare_verdicts[twin.session.program] = twin.verdict
            self._reopen(twin)

    def _reopen(self, attempt: Attempt) -> None:
        attempt.verdict = None
        attempt.measured.clear()
        self.unjudged.add(attempt.number)
        self._rank(attempt, None)

    def _judge(self, attempt: Attempt, verdict: Verdict, commit: str | None) -> None:
        attempt.verdict, attempt.commit, attempt.elapsed = verdict, commit, self.elapsed
        self.unjudged.remove(attempt.number)
        self._rank(attempt, verdict.score)
        if verdict.kind == "evaluator_error":
            self.evaluator_errors.add(attempt.number)
        if verdict.kind == "disqualified":
            reason = f"attempt {attempt.number}: {verdict.reason}"
            self._retire(attempt.assignment.lineage, "disqualified", reason)

    def _measure(self, attempt: Attempt, purpose: Purpose, round: int, verdict: Verdict) -> None:
        attempt.measured[purpose, round] = verdict

    def _retire(self, name: str, state: Literal["pruned", "disqualified"], reason: str) -> None:
        lineage = self.lineages[name]
        if lineage.state != "disqualified":
            lineage.state, lineage.reason = state, reason
        self.alive.pop(name, None)

    def _rank(self, attempt: Attempt, score: float | None) -> None:
        if attempt.rank and attempt.score is not None:
            del self._ranking[bisect_left(self._ranking, attempt.rank)]
            self._generations_by_score[attempt.score].remove(attempt.assignment.generation)
        attempt.score, attempt.rank = score, None
        if score is not None:
            size = attempt.session.size if attempt.session else 0
            attempt.rank = (-self.manifest.objective.sign * score, size, attempt.number)
            insort(self._ranking, attempt.rank)
            self._generations_by_score[score].append(attempt.assignment.generation)
        if lineage := self.lineages.get(attempt.assignment.lineage):
            rivals = lineage.attempts if lineage.best is attempt else [lineage.best, attempt]
            ranks = [each.rank for each in rivals if each and each.rank]
            lineage.best = self.attempts[min(ranks)[-1]] if ranks else None
