"""How the best attempt came to be: the steps from the seed, and why it won."""

from collections.abc import Iterator
from itertools import islice, takewhile
from statistics import mean
from typing import Any

from harness.search.state import Attempt, State
from harness.ui.sessions import name, reason
from harness.ui.text import count, number, on_split, one_line, plain

_MOST_RIVALS = 3


def path(state: State) -> list[Attempt]:
    """From the first step after the seed to the best, by the program that each began from."""
    return state.line((state.best or state.seed).number)[-2::-1]


def steps(state: State) -> list[dict[str, Any]]:
    """A step that has no score leaves its gain to the next one that has."""
    found, before = [], state.seed.reported_score
    for attempt in path(state):
        score, assignment = attempt.reported_score, attempt.assignment
        change = None if score is None or before is None else score - before
        before = before if score is None else score
        found.append(
            {
                "attempt": attempt.number,
                "operator": assignment.operator,
                "agent": assignment.agent,
                "parents": list(assignment.parents),
                "idea": plain(attempt.idea),
                "verdict": attempt.verdict and attempt.verdict.kind,
                "score": score,
                "change": change,
                "gain": change and state.manifest.objective.sign * change,
            }
        )
    return found


def reasons(state: State) -> list[str]:
    """Why the best is the best, in sentences."""
    if not (best := state.best):
        return []
    return [*_credit(state), *_tie(state, best), *_playoff(state, best), *_passed_over(state, best)]


def _credit(state: State) -> Iterator[str]:
    gains = [each for each in steps(state) if each["gain"] is not None]
    if (whole := sum(each["gain"] for each in gains)) > 0:
        top = max(gains, key=lambda each: each["gain"])
        share = top["gain"] / whole
        part = f"the largest gain ({share:.0%} of all)" if share < 0.99 else "nearly all the gain"
        part = "the gain" if share >= 1 else part
        idea = f": {one_line(top['idea'], 200)}" if top["idea"] else "."
        yield f"Attempt {top['attempt']} made {part}{idea}"


def _tie(state: State, best: Attempt) -> Iterator[str]:
    assert best.rank
    merit = best.rank[0]
    level = takewhile(lambda each: each.rank and each.rank[0] <= merit, state.ranked())
    tied = [each for each in level if each is not best and each.rank and each.rank[0] == merit]
    if not tied or best.scores("playoff"):
        return
    first = min(tied, key=lambda each: each.number)
    if not best.number and state.ending:
        why = "a tie with the seed is no gain"
    elif state.manifest.objective.record:
        why = "a record belongs to whoever reached it first"
    elif all(best.size < each.size for each in tied):
        why = "its program is the smallest"
    else:
        why = "it is the earliest of the smallest programs"
    others = name(first) + f" and {count(len(tied) - 1, 'other')}" * bool(tied[1:])
    yield f"{name(best).capitalize()} ties with {others}, and comes first because {why}."
    if first.number < best.number:
        yield f"{name(first).capitalize()} was the first to reach this score."


def _playoff(state: State, best: Attempt) -> Iterator[str]:
    def record(attempt: Attempt, *purposes: Any) -> str:
        scores = attempt.scores(*purposes)
        return f"{mean(scores):.6g} over {count(len(scores), 'measurement')}"

    field = islice(state.ranked(), state.manifest.evaluator.race)
    rivals = [each for each in field if each is not best and each.scores("playoff")]
    rivals.sort(key=lambda each: -len(each.scores("playoff")))
    on = on_split(state.manifest)
    if state.ending and best.number and rivals and best.scores("playoff"):
        others = (f"{name(each)} {record(each, 'first', 'playoff')}" for each in rivals)
        yield (
            f"Scores are noisy, so the leaders played off{on}. The winner averaged "
            f"{record(best, 'first', 'playoff')}, {', '.join(islice(others, _MOST_RIVALS))}."
        )
    if best.number and best.has_final and state.seed.scores("final"):
        ours, seeds = record(best, "final"), record(state.seed, "final")
        yield f"In the final{on}, on fresh seeds, the winner averaged {ours}, and the seed {seeds}."


def _passed_over(state: State, best: Attempt) -> Iterator[str]:
    """The attempts whose first score was better."""
    objective = state.manifest.objective

    def merit(attempt: Attempt) -> float:
        score = attempt.first.score if attempt.first else None
        return float("-inf") if score is None else objective.sign * score

    bar = merit(best)
    better = (each for each in state.attempts.values() if merit(each) > bar)
    for rival in sorted(better, key=merit, reverse=True)[:_MOST_RIVALS]:
        if rival.verdict and not rival.rank:
            why = f"it is {rival.verdict.kind}: {one_line(reason(rival.verdict), 300).rstrip('.')}"
        elif objective.complexity_penalty and rival.size > best.size:
            why = "objective.complexity_penalty counts its size against it"
        else:
            why = "that lead did not hold when programs were measured again"
        score = number(objective.sign * merit(rival))
        yield f"{name(rival).capitalize()} scored {score}{on_split(state.manifest)}, but {why}."
