"""A run's state: its attempts, lineages, ranking, accounts and lessons.

Only `fold.py` changes it, one event at a time, so the driver and every view agree.
"""

from __future__ import annotations

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from math import inf, isclose
from operator import itemgetter
from statistics import mean
from typing import Literal, NamedTuple, TypeVar

from harness import events
from harness.manifest import Manifest, Objective, Settings
from harness.model import SEED, Assignment, Purpose, Report, SessionResult, Spawn, Spend, Verdict
from harness.resolved_agent import resolve

FAILURES_THAT_STOP = 3
_LOSSES_THAT_STOP = 5
_INSTANT_SECONDS = 0.5  # A generation of such sessions is not worth overtaking.
CUT_OFF = "the model's answer was cut off at its token limit"
_CUT_OFFS_EXCUSED = 9  # In a row. A small model that can answer still rambles now and then.
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2, 600

Rank = tuple[float, int, int]  # Less is better: merit negated, then size, then attempt number.
RACE_ROUNDS = 3
_FRESH: tuple[Purpose, ...] = ("race", "playoff", "final")  # Measurements on new seeds.
_NUMBER = re.compile(r"\b\d[\d.]*(e[-+]?\d+)?")
_NO_IDEA = re.compile(r"\s*(#.*|```.*|\W*(done|summary)?\W*)", re.I)
_Item = TypeVar("_Item", int, tuple[float, int], tuple[int, str])


class State:
    started: events.RunStarted
    settings: Settings
    manifest: Manifest
    ranking: Ranking

    def __init__(self) -> None:
        self.attempts = {SEED: Attempt(Assignment(SEED, 0, "seed", "seed", parents=()))}
        self.orchestrations: dict[int, Attempt] = {}  # Its sessions, by their negative numbers.
        self.asked: Attempt | None = None  # The one whose decisions are still to come.
        self.decisions: dict[int, events.Orchestrated] = {}  # By session.
        self.stopped_by_orchestrator: str | None = None  # In its words.
        self.reviews: dict[int, Attempt] = {}  # The same for the reviewer's.
        self.failed_reviews: list[Attempt] = []  # The latest ones, if they all failed.
        self.generations: defaultdict[int, list[Attempt]] = defaultdict(list)
        self.lineages: dict[str, Lineage] = {}
        self.alive: dict[str, Lineage] = {}
        self.generation = 0
        self.overlapping_generation = 0  # The latest that was planned a free slot at a time.
        # An attempt passes through these three in turn.
        self.waiting: set[int] = set()
        self.in_session: dict[int, Spend] = {}  # With the allowance of each.
        self.unjudged = {SEED}
        self.rescoring: set[int] = set()  # Those of the unjudged that a changed problem reopened.
        self.accounts, self._lessons = Accounts(), Lessons()
        self.unlearned: set[int] = set()  # Those whose verdict `_lessons` has not taken in.
        self.strategy_uses: Counter[str] = Counter()  # Has every strategy ever on offer.
        self.originals = {"": SEED}  # Fingerprint to the first attempt that had it.
        self.likenesses: dict[Hashable, int] = {}  # The same for `Attempt.likeness`.
        self.spare_verdicts: dict[str, Verdict] = {}  # By program; see `fold._claim`.
        self.is_noisy = False  # Whether any program has had two different scores.
        self.no_credit: dict[str, str] = {}  # Agents that wait for a resume, each with its failure.
        self.evaluator_error: str | None = None
        self.evaluator_doubted_by: Attempt | None = None  # The latest that it could not score.
        self.was_unconfined = False  # At any time: what agents read then stays read.
        self.steering: list[events.Steered] = []
        self.spawns: dict[int, Spawn] = {}  # Those not planned yet, by their requests' numbers.
        self.spawned: dict[int, int | str] = {}  # The others: the attempt, or why there is none.
        self.said: dict[int, str] = {}  # By request, unless it was withdrawn.
        self.stopping: Literal["stop", "halt"] | None = None  # `harness stop`, and with --now.
        self.ending: events.RunEnded | None = None
        self.created_at = self.updated_at = self.elapsed = 0.0
        self.misjudged: set[int] = set()  # Judged by a broken evaluator.
        self.timed_sessions, self.mean_session_seconds = 0, 0.0
        self.fruitless_tunings = 0  # In a row.

    @property
    def seed(self) -> Attempt:
        return self.attempts[SEED]

    @property
    def pending(self) -> list[int]:
        return [*self.waiting, *self.in_session, *self.unjudged]

    @property
    def judged(self) -> int:
        return len(self.attempts) - 1 - sum(number > SEED for number in self.pending)

    @property
    def last_request(self) -> int:
        """The number of the latest that was taken from the journal's inbox."""
        return self.steering[-1].request if self.steering else 0

    @property
    def overlaps(self) -> bool:
        """Whether a free slot gets work at once. What is planned then depends on timing."""
        manifest = self.manifest
        if any(each.top for each in manifest.evaluator.stages):
            return False  # Such a stage compares a whole generation.
        if manifest.search.overlap is not None:
            return manifest.search.overlap
        is_slow = self.settings.jobs > 1 and self.mean_session_seconds >= _INSTANT_SECONDS
        return is_slow and not self.is_free

    @property
    def is_free(self) -> bool:
        """Whether no agent that makes its attempts costs anything."""
        return all(resolve(each, self.manifest).is_free for each in self.settings.agents)

    @property
    def lessons(self) -> Lessons:
        """Drawn when asked for: prompts need them, and a command that only reads a run does not."""
        for number in self.unlearned:
            self._lessons.place(self.attempts[number], self.attempts, self.manifest.objective.sign)
        self.unlearned.clear()
        return self._lessons

    def work(self, number: int) -> Attempt:
        """The attempt, or the orchestrator's or reviewer's session, that has this number."""
        return self.attempts.get(number) or self.orchestrations.get(number) or self.reviews[number]

    def is_doubted(self, attempt: Attempt) -> bool:
        """Whether there is something for `revive` to overrule."""
        failed = (each.assignment.parent for each in self.failed_reviews)
        return bool(attempt.withheld) or attempt.number in failed

    def line(self, number: int) -> list[Attempt]:
        """From this attempt back to the seed, by the program that each began from."""
        line = [self.attempts[number]]
        while parents := line[-1].assignment.parents:
            line.append(self.attempts[parents[0]])
        return line

    def base(self, number: int) -> str:
        """The commit that holds this attempt's program."""
        attempt = self.attempts[number]
        while not attempt.commit and attempt.assignment.parents:
            attempt = self.attempts[attempt.assignment.parent]
        return attempt.commit or ""

    def answer_from(self, number: int) -> str:
        """The blob key of the answer that this attempt hands to its children, if any."""
        attempt, beginning = self.attempts[number], self.settings.beginning
        while not attempt.answer and attempt.assignment.parents:
            attempt = self.attempts[attempt.assignment.parent]
        if not self.manifest.objective.record:
            return ""
        return beginning.answer if attempt is self.seed and beginning.refusal else attempt.answer

    def spare_key(self, attempt: Attempt) -> str:
        """For a record, the same program may find another answer, so no other gets its verdict."""
        if attempt.session and not self.manifest.objective.record:
            return attempt.session.program
        return str(attempt.number)

    def latest(self, count: int) -> list[Attempt]:
        """Newest first."""
        return list(islice(reversed(self.attempts.values()), count))

    def ranked(self) -> Iterator[Attempt]:
        """Every attempt that has a score, the seed too, best first."""
        return (self.attempts[rank[-1]] for rank in self.ranking.ranks)

    @property
    def leader(self) -> Attempt | None:
        """The first in the ranking. The closing measurements may make another the `best`."""
        return next(self.ranked(), None)

    @property
    def best(self) -> Attempt | None:
        winner = self.ending.winner if self.ending else None
        if winner is not None and self.attempts[winner].rank:
            return self.attempts[winner]
        return self.leader

    @property
    def last_gain(self) -> int:
        """The generation that first reached the best score, or that had begun by then."""
        first = self.attempts[self.ranking.first_at_the_top]
        return max(first.assignment.generation, first.ended_in)

    @property
    def generations_without_gain(self) -> int:
        return self.generation - self.last_gain


@dataclass(slots=True)
class Attempt:
    """All that is known of one attempt. A session that only answers is held in one too."""

    assignment: Assignment
    session: SessionResult | None = None
    interruptions: tuple[SessionResult, ...] = ()
    first: Verdict | None = None  # As it was judged, and as its commit's message has it.
    verdict: Verdict | None = None  # The same, unless it was revoked or failed a later measurement.
    measured: dict[tuple[Purpose, int], Verdict] = field(default_factory=dict)
    commit: str | None = None
    commit_idea: str = ""  # As its commit's subject has it.
    answer: str = ""  # Blob key of its best verified answer. A rescore judges it again.
    score: float | None = None  # What it ranks by; None if it does not rank.
    rank: Rank | None = None
    revoked: str | None = None
    withheld: Verdict | None = None  # Why it may not win, until the user revives it.
    review: SessionResult | None = None  # The latest that came to a decision.
    is_overruled: bool = False  # The user has revived it, whatever a review or the holdout says.
    children: int = 0
    started_at: float = 0.0  # When its latest session started.
    ended_at: float = 0.0  # When its session ended.
    ended_in: int = 0  # The latest generation at that time, if generations overlap.
    elapsed: float = 0.0  # The run's running time when it was judged.

    @property
    def number(self) -> int:
        return self.assignment.attempt

    @property
    def is_cleared(self) -> bool:
        return self.is_overruled or (self.review is not None and not self.review.verdict)

    @property
    def is_cheat(self) -> bool:
        # Its verdict is away while a changed problem is scored again.
        verdicts = (self.verdict, self.withheld, self.session and self.session.verdict)
        return bool(self.revoked) or any(each and each.traits.is_cheat for each in verdicts)

    @property
    def has_program(self) -> bool:
        return self.session is not None or self.number == SEED

    @property
    def summary(self) -> str:
        if not (session := self.session):
            return ""
        notice = session.notice and f"[{session.notice}]"
        return "\n".join(filter(None, [session.report.summary, notice]))

    @property
    def idea(self) -> str:
        """In a line: the first that its session said, or else what it was asked to try."""
        said = self.session.report.summary if self.session else ""
        lines = (each for each in said.split("\n") if not _NO_IDEA.fullmatch(each))
        line = next(lines, None) or self.assignment.idea or self.assignment.strategy or ""
        return " ".join(line.split()).lstrip("-* ")[:200]

    @property
    def likeness(self) -> Hashable | None:
        """Equal for scored programs that respell each other and have exactly the same result."""
        first, form = self.first, self.session.form if self.session else ""
        if form is None or first is None or first.score is None:
            return None
        return form, first.score, first.outputs, repr((first.metrics, first.splits))

    @property
    def size(self) -> int:
        return self.session.size if self.session else 0

    @property
    def reports(self) -> list[Report]:
        """Of all its sessions, the interrupted ones too."""
        return [each.report for each in (*self.interruptions, self.session) if each]

    @property
    def spend(self) -> Spend:
        return sum((each.spend for each in self.reports), Spend())

    @property
    def is_noisy(self) -> bool:
        return any(not isclose(each, self.scores("first")[0]) for each in self.scores(*_FRESH))

    @property
    def reported_score(self) -> float | None:
        """Its one figure on the split that ranks, for every view."""
        if self.score is None or not self.has_final:
            return self.score
        return mean(self.scores("final"))

    @property
    def has_final(self) -> bool:
        """Measurements that chose a winner share its luck, so its final ones alone are reported."""
        return ("final", 1) in self.measured and self.is_noisy and bool(self.scores("final"))

    @property
    def figures(self) -> dict[str, dict[str, float]]:
        """Each split's metrics, from the same measurements as `reported_score`."""
        if not self.measured:
            return self.first.splits if self.first else {}
        purposes: list[tuple[Purpose, ...]] = [("first",), ("holdout",)]
        purposes += [("first", "race")] * (self.has_raced and self.is_noisy)
        purposes += [("final",)] * self.has_final
        found = {}
        for verdicts in (self._verdicts(*each) for each in purposes):
            for split in verdicts[-1].splits if verdicts else ():
                rounds = [each.splits[split] for each in verdicts if split in each.splits]
                shared = [name for name in rounds[0] if all(name in each for each in rounds)]
                found[split] = {name: mean(each[name] for each in rounds) for name in shared}
        return found

    def on_holdout(self, metric: str) -> float | None:
        return self.figures.get("holdout", {}).get(metric)

    @property
    def session_seconds(self) -> float:
        return self.session.seconds if self.session else 0

    @property
    def has_raced(self) -> bool:
        return all(("race", round) in self.measured for round in range(RACE_ROUNDS))

    def rounds(self) -> dict[tuple[Purpose, int], float]:
        """Every score that it has had on the split that ranks."""
        verdicts = {key: each for key, each in self.measured.items() if key[0] in _FRESH}
        verdicts |= {("first", 0): self.first} if self.first else {}
        return {key: each.score for key, each in verdicts.items() if each.score is not None}

    def scores(self, *purposes: Purpose) -> list[float]:
        return [each.score for each in self._verdicts(*purposes) if each.score is not None]

    def _verdicts(self, *purposes: Purpose) -> list[Verdict]:
        verdicts = [self.first] if "first" in purposes else []
        verdicts += [each for key, each in sorted(self.measured.items()) if key[0] in purposes]
        return [each for each in verdicts if each and each.score is not None]


@dataclass(slots=True)
class Lineage:
    """A chain of attempts, kept as one git branch."""

    name: str
    strategy: str | None
    attempts: list[Attempt] = field(default_factory=list)
    best: Attempt | None = None
    state: Literal["alive", "pruned", "disqualified"] = "alive"
    reason: str | None = None
    revived: bool = False  # The user wants it kept until it has had another attempt.
    dismissed: bool = False  # It was the user who pruned it.

    @property
    def tip(self) -> Attempt | None:
        """What its branch stands for: its best attempt, else its latest commit, else its first."""
        if self.best:
            return self.best
        judged = [each for each in self.attempts if each.verdict]
        return next(chain((each for each in reversed(judged) if each.commit), judged), None)


def duplicate_of(original: int) -> Verdict:
    return Verdict("duplicate", reason=f"the same program as {name_of(original)}")


def respelling_of(original: int) -> Verdict:
    return Verdict("duplicate", reason=f"a respelling with the same result as {name_of(original)}")


def name_of(number: int) -> str:
    return "the seed" if number == SEED else f"attempt {number}"


class Ranking:
    """The attempts that have a score, kept in order."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self.ranks: list[Rank] = []
        self.first_ranks: list[Rank] = []  # By the one measurement whose seeds all have met.

    def place(self, attempt: Attempt, score: float | None) -> None:
        """None takes it out."""
        if attempt.rank:
            del self.ranks[bisect_left(self.ranks, attempt.rank)]
            del self.first_ranks[bisect_left(self.first_ranks, self._first_rank(attempt))]
        attempt.score, attempt.rank = score, None
        if score is not None:
            attempt.rank = self.rank(attempt, score)
            insort(self.ranks, attempt.rank)
            insort(self.first_ranks, self._first_rank(attempt))

    def rank(self, attempt: Attempt, score: float) -> Rank:
        penalty = self._objective.complexity_penalty * attempt.size / 1000
        # For a record, a tie goes to the earlier: a shorter program may only repeat its output.
        size = 0 if self._objective.record else attempt.size
        return penalty - self._objective.sign * score, size, attempt.number

    @property
    def first_at_the_top(self) -> int:
        """The earliest of the attempts that share the best merit."""
        if not self.ranks:
            return SEED
        tied = self.ranks[: bisect_left(self.ranks, (self.ranks[0][0], inf))]
        return min(tied, key=itemgetter(2))[2]

    def _first_rank(self, attempt: Attempt) -> Rank:
        assert attempt.rank and attempt.first and attempt.first.score is not None
        if attempt.score == attempt.first.score:  # Nearly always, and one tuple then serves twice.
            return attempt.rank
        return self.rank(attempt, attempt.first.score)


@dataclass(slots=True)
class Account:
    """One agent's sessions."""

    sessions: int = 0
    spend: Spend = Spend()
    dearest: Spend = Spend()  # The most that one session has needed.
    dearest_unpriced: int = 0  # The same in tokens, among those of unknown cost.
    unpriced: int = 0  # Sessions that ran, but did not say what they cost.
    uncounted: int = 0  # The same, for tokens.
    unpriced_tokens: int = 0  # What those of unknown cost used.
    unaccounted: int = 0  # Sessions that said neither.
    completed: int = 0  # Sessions that ended with no failure.
    losses: int = 0  # Outages in a row in which calls may have been billed for nothing.
    excuses: int = 0  # Cut-off answers that will not count as failures.
    outages: int = 0  # In a row.
    paused_until: float = 0.0
    pause_reason: str | None = None

    def charge(self, cost: Spend) -> None:
        self.sessions += 1
        self.spend += cost
        self.unpriced += cost.usd is None
        self.uncounted += cost.tokens is None
        self.unpriced_tokens += (cost.tokens or 0) * (cost.usd is None)
        self.unaccounted += cost.usd is None and cost.tokens is None

    def expect(self, cost: Spend) -> None:
        dearest = self.dearest
        if cost.usd is None:
            self.dearest_unpriced = max(self.dearest_unpriced, cost.tokens or 0)
        self.dearest = Spend(
            dearest.usd if cost.usd is None else max(cost.usd, dearest.usd or 0),
            dearest.tokens if cost.tokens is None else max(cost.tokens, dearest.tokens or 0),
        )

    def pause(self, report: Report, at: float) -> None:
        # Sessions that were in flight together meet one outage, not several.
        is_new = at >= self.paused_until or not self.outages
        self.outages += is_new
        is_lost = bool(report.assumed.tokens) and report.assumed.tokens == report.spend.tokens
        self.losses += is_new and is_lost
        seconds = min(_FIRST_PAUSE_SECONDS << min(self.outages - 1, 20), _LONGEST_PAUSE_SECONDS)
        self.paused_until = max(self.paused_until, at + seconds, report.retry_at or 0)
        self.pause_reason = report.failure


class Accounts:
    """What the run has spent, and whether its agents keep failing."""

    def __init__(self) -> None:
        self.by_agent: defaultdict[str, Account] = defaultdict(Account)
        self.spend = self.assumed = Spend()
        self.failures: list[str] = []  # Of the latest sessions, if they all failed.
        self.fatal: str | None = None
        self.writers: tuple[str, ...] = ()  # The agents that make attempts.

    def add(
        self,
        agent: str,
        result: SessionResult,
        at: float,
        is_cut_short: bool = False,
        decides: bool = False,
    ) -> None:
        """The run can do without a session that `decides`, whose cost is not an attempt's."""
        account, report = self.by_agent[agent], result.report
        cost = report.spend
        # A refusal is free, and says nothing of what a session costs.
        is_silent = result.seconds and not report.trouble and report.needed is None
        if cost.usd or cost.tokens or is_silent:
            self.spend += cost
            self.assumed += report.assumed
            account.charge(cost)
            if not decides or account.dearest != Spend() or agent not in self.writers:
                account.expect(report.needed or cost)
        elif report.needed:
            account.expect(report.needed)
        if report.trouble == "fatal":
            self.fatal = self.fatal if decides else report.failure
        elif report.trouble == "outage":
            account.pause(report, at)
            if account.losses >= _LOSSES_THAT_STOP:
                self.fatal = (
                    f"{account.losses} times in a row, a call was lost that may have been billed:"
                    f" {report.failure}. Check the connection, then run harness resume"
                )
        elif result.seconds and not is_cut_short:  # Our own signal is no failure of the agent's.
            account.outages = account.losses = 0
            if not decides:
                account.completed += not report.failure
                self._follow_failures(account, result.verdict)

    def _follow_failures(self, account: Account, verdict: Verdict | None) -> None:
        if not verdict or verdict.kind != "agent_failed":
            account.excuses = _CUT_OFFS_EXCUSED
            if len(self.failures) < FAILURES_THAT_STOP:
                self.failures = []
        elif verdict.reason == CUT_OFF and account.excuses:
            account.excuses -= 1
        else:
            self.failures.append(verdict.reason or "")

    def forgive(self) -> None:
        """Whoever resumes a run may have mended what was wrong."""
        self.failures, self.fatal = [], None
        for account in self.by_agent.values():
            account.outages, account.losses, account.paused_until = 0, 0, 0.0


class _Entry(NamedTuple):
    parent: int
    strategy: str | None
    gain: float | None  # Over its parent, by their first scores: those met the same seeds.
    cause: str | None


class Lessons:
    """What helped and what failed, for prompts. The order of judging plays no part in it."""

    def __init__(self) -> None:
        self.steps: list[tuple[float, int]] = []  # The gain negated, and the attempt.
        self.causes: list[tuple[int, str]] = []  # The count negated, and the cause.
        self.failed: defaultdict[str, list[int]] = defaultdict(list)  # By cause.
        self.children: defaultdict[int, list[int]] = defaultdict(list)  # By first parent.
        self.tries: Counter[str] = Counter()  # By strategy.
        self.gains: Counter[str] = Counter()
        self._entries: dict[int, _Entry] = {}

    def place(self, attempt: Attempt, attempts: dict[int, Attempt], sign: int) -> None:
        """To be called after its verdict was set, changed or taken back."""
        if old := self._entries.pop(attempt.number, None):
            self._count(attempt.number, old, -1)
        assignment, verdict = attempt.assignment, attempt.verdict
        if not (verdict and assignment.parents) or attempt.revoked or verdict.kind == "cancelled":
            return
        parent, gain, cause = attempts[assignment.parent], None, None
        if verdict.score is not None and parent.first and parent.first.score is not None:
            gain = sign * (verdict.score - parent.first.score)
        if verdict.traits.is_lesson:
            cause = _NUMBER.sub("N", headline(verdict.reason or verdict.kind))
        strategy = None if assignment.kind == "polish" else assignment.strategy
        entry = self._entries[attempt.number] = _Entry(parent.number, strategy, gain, cause)
        self._count(attempt.number, entry, 1)

    def _count(self, number: int, entry: _Entry, change: int) -> None:
        _toggle(self.children[entry.parent], number, change)
        if entry.strategy:
            self.tries[entry.strategy] += change
            self.gains[entry.strategy] += change * ((entry.gain or 0) > 0)
        if entry.gain:
            _toggle(self.steps, (-entry.gain, number), change)
        if entry.cause:
            if failed := self.failed[entry.cause]:
                _toggle(self.causes, (-len(failed), entry.cause), -1)
            _toggle(failed, number, change)
            if failed:
                _toggle(self.causes, (-len(failed), entry.cause), 1)


def headline(reason: str) -> str:
    return reason.strip().partition("\n")[0][:200]


def _toggle(items: list[_Item], item: _Item, change: int) -> None:
    if change > 0:
        insort(items, item)
    else:
        del items[bisect_left(items, item)]
