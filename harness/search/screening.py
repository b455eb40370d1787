"""Cheap stages before the full evaluation. A stage's scores are compared only with each other."""

from dataclasses import replace
from math import ceil

from harness.model import SEED, Scoring, Verdict
from harness.search import budget
from harness.search.state import Attempt, State


def next_step(state: State, attempt: Attempt) -> Scoring | Verdict | None:
    """What to measure, or the verdict that a stage has settled. None while it waits for rivals."""
    sign = state.manifest.objective.sign
    for index, stage in enumerate(state.manifest.evaluator.stages):
        if (verdict := attempt.measured.get(("stage", index))) is None:
            return Scoring(attempt.number, "stage", index)
        if verdict.score is None:
            return replace(verdict, reason=f"at stage {index + 1}: {verdict.reason}", metrics={})
        if attempt.number == SEED:
            continue
        result = f"it scored {verdict.score:.7g} at stage {index + 1}"
        if stage.threshold is not None and sign * verdict.score < sign * stage.threshold:
            reason = f"{result}, and the threshold is {stage.threshold:g}"
            return Verdict("screened_out", reason=reason, notes=verdict.notes)
        if stage.top is not None:
            if (order := _order(state, attempt.assignment.generation, index)) is None:
                return None
            if order.index(attempt.number) >= (places := ceil(round(stage.top * len(order), 9))):
                reason = f"{result}, not among the best {places} of {len(order)}"
                return Verdict("screened_out", reason=reason, notes=verdict.notes)
    return Scoring(attempt.number)


def _order(state: State, generation: int, index: int) -> list[int] | None:
    """Those of a generation that scored at a stage, best first, once no other can reach it."""
    ranks = []
    for rival in state.generations[generation]:
        verdict = rival.measured.get(("stage", index))
        if verdict is None and rival.verdict is None and not _never_starts(state, rival):
            return None
        if verdict and verdict.score is not None:
            ranks.append(state.ranking.rank(rival, verdict.score))
    return [rank[-1] for rank in sorted(ranks)]


def _never_starts(state: State, attempt: Attempt) -> bool:
    is_barred = state.stopping or budget.blocks(state, attempt.assignment)
    return attempt.number in state.waiting and bool(is_barred)
