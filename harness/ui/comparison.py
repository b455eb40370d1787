"""Arms that ran on the same problems and seeds: their scores, ranks and curves, as plain data."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import comb, inf, isclose, sqrt
from pathlib import Path
from statistics import NormalDist, mean
from typing import Literal

from harness.manifest import Manifest
from harness.model import SEED, Split
from harness.resolved_agent import resolve
from harness.search.noise import interval
from harness.search.state import State
from harness.store.runs import StoredRun, home
from harness.ui.views import View

RESULT = "comparison.json"
_POINTS = 50
_ROUNDING_USD = 1e-9

Basis = Literal["attempts", "usd", "end"]  # At equal attempts, at equal dollars, or as runs ended.
Row = tuple[float, float, float, float]  # x, then the mean and the ends of its interval.


def folder_of(name: str) -> Path:
    return home() / "comparisons" / Path(name).name


def load(folder: Path) -> View | None:
    return json.loads(path.read_bytes()) if (path := folder / RESULT).is_file() else None


@dataclass(frozen=True)
class Trace:
    """One finished run. The lists begin with the seed, and have an entry for each attempt."""

    run: str
    version: str  # It changes if the run goes on.
    manifest: Manifest
    winner: int
    ranked_score: float | None  # The winner's, on the split that chose it.
    scores: dict[int, float | None]  # By attempt, as far as they are known. None is a failure.
    leaders: list[int]
    bests: list[float | None]  # On the split that ranks. None until something has scored.
    dollars: list[float] | None  # Spent so far. None if a session did not say what it cost.
    tokens: int | None
    seconds: float

    @property
    def split(self) -> Split:
        return self.manifest.evaluator.reported_split

    @property
    def attempts(self) -> int:
        return len(self.leaders) - 1

    def made_within(self, basis: Basis, budget: float | None) -> int:
        if budget is None:
            return self.attempts
        if basis == "usd":
            return bisect_right(self.dollars or [], budget + _ROUNDING_USD) - 1
        return min(int(budget), self.attempts)

    def leader_within(self, basis: Basis, budget: float | None) -> int:
        return self.leaders[self.made_within(basis, budget)]


Traces = dict[str, dict[str, list[Trace]]]  # By problem, then by arm, with one for each seed.


def trace(run: StoredRun) -> Trace:
    state, manifest = run.state, run.state.manifest
    best, winner, spent = state.seed, state.best or state.seed, 0.0
    leaders, bests, dollars = [], [], []
    deciding = defaultdict[int, float](float)
    for session in state.orchestrations.values():
        deciding[session.assignment.generation] += session.spend.usd or 0
    reviews = defaultdict[int, float](float)
    for review in state.reviews.values():
        reviews[review.assignment.parent] += review.spend.usd or 0
    for attempt in state.attempts.values():
        spent += (attempt.spend.usd or 0) + deciding.pop(attempt.assignment.generation, 0)
        spent += reviews[attempt.number]
        if attempt.verdict and attempt.verdict.kind != "cancelled":
            if attempt.rank and (not best.rank or attempt.rank < best.rank):
                best = attempt
            leaders.append(winner.number if attempt.number >= winner.number else best.number)
            bests.append(best.score)
            dollars.append(spent)
    if len(dollars) > 1:  # What bought no attempt was spent all the same.
        dollars[-1] = spent + sum(deciding.values())
    accounts = state.accounts
    paid = (each for name, each in accounts.by_agent.items() if not resolve(name, manifest).is_free)
    return Trace(
        run.name,
        f"{run.journal.identity()}:{run.journal.count}",
        manifest,
        winner.number,
        winner.reported_score,
        dict(_fair_scores(state, {*leaders, winner.number}, winner.number)),
        leaders,
        bests,
        None if any(each.unpriced for each in paid) else dollars,
        accounts.spend.tokens,
        state.elapsed,
    )


def _fair_scores(
    state: State, numbers: set[int], winner: int
) -> Iterator[tuple[int, float | None]]:
    """Those that hold no luck from choosing the attempt."""
    for number in numbers:
        attempt = state.attempts[number]
        if state.manifest.evaluator.reported_split == "holdout":
            if number == winner or ("holdout", 0) in attempt.measured:
                yield number, attempt.on_holdout(state.manifest.objective.metric)
        elif number in (SEED, winner) or attempt.has_final or not state.is_noisy:
            yield number, attempt.reported_score


def budgets(traces: Sequence[Trace]) -> dict[Basis, float | None]:
    """The most that every run on a problem has used. A run that was free counts whole."""
    found: dict[Basis, float | None] = {"attempts": min(each.attempts for each in traces)}
    bills = [each.dollars[-1] for each in traces if each.dollars]
    if len(bills) == len(traces) and any(bills):
        found["usd"] = min(filter(None, bills))
    return found | {"end": None}


def summary(traces: Traces, is_complete: bool) -> View:
    """Scores at equal budgets are known only once it is complete."""
    problems, runs = [], []
    for label, arms in traces.items():
        every = [each for own in arms.values() for each in own]
        bases: dict[Basis, float | None] = budgets(every) if is_complete else {"end": None}
        problems.append(_problem(label, arms, bases))
        runs += [_run(label, arm, each, bases) for arm, own in arms.items() for each in own]
    ranks = {}
    for basis in ("attempts", "usd", "end"):
        rows = [each["at"][basis]["arms"] for each in problems if basis in each["at"]]
        if len(rows) > 1 and len(rows[0]) > 1:
            ranks[basis] = _mean_ranks(rows)
    return {"problems": problems, "ranks": ranks, "runs": runs}


def _run(problem: str, arm: str, trace: Trace, bases: Mapping[Basis, float | None]) -> View:
    scores = {basis: trace.scores[trace.leader_within(basis, bases[basis])] for basis in bases}
    return {
        "problem": problem,
        "arm": arm,
        "seed": trace.manifest.search.seed,
        "run": trace.run,
        "metric": trace.manifest.objective.metric,
        "direction": trace.manifest.objective.direction,
        "split": trace.split,
        "score": scores["end"],
        "holdout": scores["end"] if trace.split == "holdout" else None,
        "ranking_score": trace.ranked_score,
        "attempts": trace.attempts,
        "usd": trace.dollars[-1] if trace.dollars else None,
        "tokens": trace.tokens,
        "seconds": round(trace.seconds, 3),
        "equal_attempts": bases.get("attempts"),
        "score_at_equal_attempts": scores.get("attempts"),
        "equal_usd": bases.get("usd"),
        "score_at_equal_usd": scores.get("usd"),
    }


def _problem(
    label: str, arms: Mapping[str, Sequence[Trace]], bases: Mapping[Basis, float | None]
) -> View:
    traces = [each for runs in arms.values() for each in runs]
    manifest = traces[0].manifest
    at: View = {}
    for basis, budget in bases.items():
        scores = {
            arm: [each.scores[each.leader_within(basis, budget)] for each in runs]
            for arm, runs in arms.items()
        }
        at[basis] = {"budget": budget} | _standing(scores, manifest.objective.sign)
    most_attempts = max(each.attempts for each in traces)
    most_dollars = max(each.dollars[-1] if each.dollars else 0 for each in traces)
    attempts = sorted({most_attempts * step // _POINTS for step in range(_POINTS + 1)})
    dollars = [most_dollars * (step / _POINTS) for step in range(_POINTS + 1) if most_dollars]
    best_first = sorted(at["end"]["arms"], key=lambda each: each["rank"])
    return {
        "problem": label,
        "metric": manifest.objective.metric,
        "direction": manifest.objective.direction,
        "benchmark": manifest.objective.benchmark,
        "split": traces[0].split,
        "ranking_split": manifest.evaluator.ranking_split,
        "at": at,
        "arms": [each | _course(arms[each["arm"]], attempts, dollars) for each in best_first],
        "differences": at["end"]["differences"],
    }


def _standing(arms: Mapping[str, Sequence[float | None]], sign: int) -> View:
    """The arms in their own order, and how far each is behind the leader."""
    cells: list[View] = []
    for arm, scores in arms.items():
        scored = [each for each in scores if each is not None]
        cell = {"arm": arm, "scores": scores, "failed": len(scores) - len(scored)}
        cells.append(
            cell | {"mean": mean(scored) if scored else None, "interval": interval(scored)}
        )

    def demerit(cell: View) -> tuple[int, float]:
        """A failure has no number, so an arm with more of them is behind whatever its mean."""
        return cell["failed"], inf if cell["mean"] is None else -sign * cell["mean"]

    for cell in cells:
        failed, loss = demerit(cell)
        others = [demerit(each) for each in cells if each is not cell]
        ties = [each[0] == failed and isclose(each[1], loss, rel_tol=1e-12) for each in others]
        cell["rank"] = 1 + sum(
            0.5 if tie else each < (failed, loss) for each, tie in zip(others, ties)
        )
    leader, *rest = sorted(cells, key=lambda each: each["rank"])
    # The leader was chosen by looking at every pair, so the allowance for error is shared by all.
    confidence = 1 - 0.05 / max(1, comb(len(arms), 2))
    return {"arms": cells, "differences": [_gap(leader, each, sign, confidence) for each in rest]}


def _gap(leader: View, other: View, sign: int, confidence: float) -> View:
    """Seed by seed, since runs with one seed meet the same instances."""
    pairs = (each for each in zip(leader["scores"], other["scores"]) if None not in each)
    gaps = [sign * (one - two) for one, two in pairs]
    bounds = interval(gaps, confidence)
    return {
        "leader": leader["arm"],
        "arm": other["arm"],
        "behind": mean(gaps) if gaps else None,
        "interval": bounds,
        "within_noise": not bounds or bounds[0] <= 0 or leader["rank"] == other["rank"],
    }


def _mean_ranks(rows: Sequence[Sequence[View]]) -> list[View]:
    """Two intervals are apart if Dunn's test on Friedman's ranks tells the two arms apart."""
    problems, arms = len(rows), len(rows[0])
    z = NormalDist().inv_cdf(1 - 0.025 / comb(arms, 2))
    # Ranks are whole numbers. Without the last term, four wins of four would pass for proof.
    half = (z * sqrt(arms * (arms + 1) / (6 * problems)) + 1 / problems) / 2
    ranks = {cells[0]["arm"]: mean(each["rank"] for each in cells) for cells in zip(*rows)}
    return [
        {
            "arm": arm,
            "rank": rank,
            "interval": (max(1, rank - half), min(arms, rank + half)),
            "within_noise": rank - min(ranks.values()) <= 2 * half,
        }
        for arm, rank in ranks.items()
    ]


def _course(runs: Sequence[Trace], attempts: Sequence[int], dollars: Sequence[float]) -> View:
    bills = [each.dollars[-1] for each in runs if each.dollars]
    is_priced = len(bills) == len(runs)
    return {
        "runs": [each.run for each in runs],
        "attempts": mean(each.attempts for each in runs),
        "usd": mean(bills) if is_priced else None,
        "by_attempts": list(_rows(runs, "attempts", attempts)),
        "by_usd": list(_rows(runs, "usd", dollars if is_priced else [])),
    }


def _rows(runs: Sequence[Trace], basis: Basis, budgets: Sequence[float]) -> Iterator[Row]:
    """A curve begins once every run has a score."""
    for x in budgets:
        bests = (each.bests[each.made_within(basis, x)] for each in runs)
        if len(values := [each for each in bests if each is not None]) == len(runs):
            low, high = interval(values) or (values[0], values[0])
            yield x, mean(values), low, high
