"""A run's state: a fold over its events, so the driver and every view agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import mean
from typing import Literal, assert_never

from harness import events
from harness.manifest import Manifest, Settings
from harness.model import SEED, Assignment, Purpose, SessionResult, Spend, Verdict
from harness.search.accounts import Accounts
from harness.search.attempt import Attempt, Lineage
from harness.search.lessons import Lessons
from harness.search.ranking import Ranking

__all__ = ["Attempt", "Lineage", "State"]


class State:
    """Changed in place, and no step reads all attempts: the cost of an event stays flat."""

    started: events.RunStarted
    settings: Settings
    manifest: Manifest
    ranking: Ranking

    def __init__(self) -> None:
        self.attempts = {SEED: Attempt(Assignment(SEED, 0, "seed", "seed", parents=()))}
        self.planners: dict[int, Attempt] = {}  # Planner sessions, by their negative numbers.
        self.generations: defaultdict[int, list[Attempt]] = defaultdict(list)
        self.lineages: dict[str, Lineage] = {}
        self.alive: dict[str, Lineage] = {}
        self.generation = 0
        # An attempt passes through these three in turn.
        self.waiting: set[int] = set()
        self.in_session: dict[int, Spend] = {}  # With the allowance of each.
        self.unjudged = {SEED}
        self.rescoring: set[int] = set()  # Those of the unjudged that a changed problem reopened.
        self.accounts, self.lessons = Accounts(), Lessons()
        self.strategy_uses: Counter[str] = Counter()  # Has every strategy ever on offer.
        self.originals = {"": SEED}  # Fingerprint to the first attempt that had it.
        self.spare_verdicts: dict[str, Verdict] = {}  # By program; see `_claim`.
        self.evaluator_error: str | None = None
        self.was_unconfined = False  # At any time: what agents read then stays read.
        self.steering: list[events.Steered] = []
        self.stopping: Literal["stop", "halt"] | None = None
        self.ending: events.RunEnded | None = None
        self.created_at = self.updated_at = self.elapsed = 0.0
        self._misjudged: set[int] = set()  # Judged by a broken evaluator.

    @property
    def seed(self) -> Attempt:
        return self.attempts[SEED]

    @property
    def pending(self) -> list[int]:
        return [*self.waiting, *self.in_session, *self.unjudged]

    @property
    def judged(self) -> int:
        return len(self.attempts) - 1 - sum(number > SEED for number in self.pending)

    def work(self, number: int) -> Attempt:
        """The attempt or the planner session that has this number."""
        return self.attempts[number] if number >= 0 else self.planners[number]

    def base(self, number: int) -> str:
        """The commit that holds this attempt's program."""
        attempt = self.attempts[number]
        while not attempt.commit and attempt.assignment.parents:
            attempt = self.attempts[attempt.assignment.parents[0]]
        return attempt.commit or ""

    def ranked(self) -> Iterator[Attempt]:
        """Every attempt that has a score, the seed too, best first."""
        return (self.attempts[rank[-1]] for rank in self.ranking.ranks)

    @property
    def best(self) -> Attempt | None:
        winner = self.ending.winner if self.ending else None
        if winner is not None and self.attempts[winner].rank:
            return self.attempts[winner]
        return next(self.ranked(), None)

    @property
    def generations_without_gain(self) -> int:
        return self.generation - self.ranking.last_gain

    def apply(self, event: events.Event, at: float) -> None:
        if not (self.ending or isinstance(event, events.RunStarted | events.Steered)):
            self.elapsed += at - self.updated_at
        if not isinstance(event, events.Steered):  # It may come days after a driver died.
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
                if number in self.attempts:
                    self.unjudged.add(number)
                    self._claim(self.attempts[number], result)
            case events.AttemptJudged(number, verdict, commit):
                self._judge(self.attempts[number], verdict, commit)
            case events.Measured(number, purpose, round, verdict):
                self._measure(self.attempts[number], purpose, round, verdict)
            case events.Steered():
                self._steer(event)
            case events.RunEnded():
                self.ending = event
            case _:
                assert_never(event)

    def _start(self, event: events.RunStarted) -> None:
        is_first = not hasattr(self, "ranking")
        self.started, self.settings, self.manifest = event, event.settings, event.settings.manifest
        self.seed.ended_at = self.created_at
        self.ending = self.stopping = self.evaluator_error = None
        self.was_unconfined |= not event.settings.sandbox
        self.accounts.forgive()
        if event.rescore:
            self._void_scores()
        if is_first or event.rescore:
            self.ranking = Ranking(self.manifest.objective)
        for number in self._misjudged | ({SEED} if self.seed.score is None else set()):
            self._reopen(self.attempts[number])
        self._misjudged.clear()

    def _void_scores(self) -> None:
        self.spare_verdicts.clear()
        for lineage in self.lineages.values():
            lineage.best = None
            self._revive(lineage)  # It was pruned for scores that no longer count.
        for attempt in self.attempts.values():
            if attempt.session or attempt.number == SEED:
                self._reopen(attempt)
                attempt.commit = None
                self.rescoring.add(attempt.number)

    def _plan(self, event: events.Planned) -> None:
        self.strategy_uses.update(dict.fromkeys(event.new_strategies, 0))
        for name, reason in event.pruned.items():
            self._retire(name, "pruned", reason)
        if event.planner:
            self.planners[event.planner.attempt] = Attempt(event.planner)
            self.waiting.add(event.planner.attempt)
        for assignment in event.assignments:
            attempt = self.attempts[assignment.attempt] = Attempt(assignment)
            if (name := assignment.lineage) not in self.lineages:
                self.alive[name] = self.lineages[name] = Lineage(name, assignment.strategy)
                self.strategy_uses.update(filter(None, [assignment.strategy]))
            self.lineages[name].attempts.append(attempt)
            self.lineages[name].revived = False
            self.generations[assignment.generation].append(attempt)
            for parent in assignment.parents:
                self.attempts[parent].children += 1
                attempt.revoked = attempt.revoked or self.attempts[parent].revoked
            self.waiting.add(attempt.number)
            self.generation = max(self.generation, assignment.generation)

    def _leave_session(self, number: int, result: SessionResult, at: float) -> Attempt:
        attempt = self.work(number)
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
            if twin.first and twin.session and twin.first.kind != "evaluator_error":
                self.spare_verdicts[twin.session.program] = twin.first
            self._reopen(twin)

    def _reopen(self, attempt: Attempt) -> None:
        self._rank(attempt, None)
        attempt.first = attempt.verdict = None
        attempt.measured.clear()
        self.unjudged.add(attempt.number)
        self.lessons.place(attempt, self.attempts, self.manifest.objective.sign)

    def _judge(self, attempt: Attempt, verdict: Verdict, commit: str | None) -> None:
        attempt.first, attempt.commit, attempt.elapsed = verdict, commit, self.elapsed
        self.unjudged.remove(attempt.number)
        self.rescoring.discard(attempt.number)
        self._settle(attempt, verdict)
        if verdict.kind == "evaluator_error":
            self.evaluator_error = verdict.reason
            self._misjudged.add(attempt.number)
        if verdict.kind == "disqualified":
            reason = f"attempt {attempt.number}: {verdict.reason}"
            self._retire(attempt.assignment.lineage, "disqualified", reason)

    def _measure(self, attempt: Attempt, purpose: Purpose, round: int, verdict: Verdict) -> None:
        if verdict.kind == "evaluator_error":
            self.evaluator_error = verdict.reason
            return
        attempt.measured[purpose, round] = verdict
        if purpose in ("stage", "holdout") or attempt.score is None:
            return
        if verdict.score is None and attempt.number != SEED:
            reason = f"when measured again: {verdict.reason}"
            self._settle(attempt, replace(verdict, reason=reason))
        elif purpose == "race" and attempt.is_noisy and attempt.has_raced:
            self._rank(attempt, mean(attempt.scores("first", "race")))

    def _settle(self, attempt: Attempt, verdict: Verdict) -> None:
        attempt.verdict = Verdict("revoked", reason=attempt.revoked) if attempt.revoked else verdict
        self._rank(attempt, attempt.verdict.score)
        self.lessons.place(attempt, self.attempts, self.manifest.objective.sign)

    def _steer(self, event: events.Steered) -> None:
        self.steering.append(event)
        match event.action:
            case "stop" | "halt":
                self.stopping = event.action
            case "prune":
                self._retire(event.subject, "pruned", event.text)
            case "revive":
                self._revive(self.lineages[event.subject])
                self.lineages[event.subject].revived = True
            case "revoke":
                self._revoke(int(event.subject), event.text)

    def _revoke(self, number: int, reason: str) -> None:
        family = {number}
        for attempt in self.attempts.values():
            if attempt.number == number or family.intersection(attempt.assignment.parents):
                family.add(attempt.number)
                descent = f"it descends from attempt {number}: " * (attempt.number != number)
                attempt.revoked = attempt.revoked or descent + reason
                if attempt.verdict:
                    self._settle(attempt, attempt.verdict)
        if self.best and self.best is not self.seed:  # It may have lost to the cheat.
            self._revive(self.lineages[self.best.assignment.lineage])

    def _revive(self, lineage: Lineage) -> None:
        if lineage.state == "pruned":
            lineage.state, lineage.reason, self.alive[lineage.name] = "alive", None, lineage

    def _retire(self, name: str, state: Literal["pruned", "disqualified"], reason: str) -> None:
        lineage = self.lineages[name]
        if lineage.state != "disqualified":
            lineage.state, lineage.reason, lineage.revived = state, reason, False
        self.alive.pop(name, None)

    def _rank(self, attempt: Attempt, score: float | None) -> None:
        self.ranking.place(attempt, score)
        if lineage := self.lineages.get(attempt.assignment.lineage):
            rivals = lineage.attempts if lineage.best is attempt else [lineage.best, attempt]
            ranks = [each.rank for each in rivals if each and each.rank]
            lineage.best = self.attempts[min(ranks)[-1]] if ranks else None
