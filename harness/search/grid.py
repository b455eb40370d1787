"""Attempts that are best in their own way: the MAP-Elites grid, and the Pareto front."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.search.state import Attempt, State

Cell = tuple[int, ...]


class Axis(NamedTuple):
    name: str
    low: float
    high: float
    bins: int

    def bin(self, attempt: Attempt) -> int:
        value = feature(attempt, self.name)
        if value is None or self.high == self.low:
            return 0
        # Halves never overflow.
        share = (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return min(self.bins - 1, int(self.bins * share))


class Grid(NamedTuple):
    axes: list[Axis]
    elites: dict[Cell, Attempt]


def feature(attempt: Attempt, name: str) -> float | None:
    """A metric on train. Unless the evaluator has its own, `size` is the growth from the seed."""
    metrics = attempt.verdict.metrics if attempt.verdict else {}
    return metrics.get(name, attempt.size if name == "size" else None)


def axes(state: State, attempts: Sequence[Attempt]) -> list[Axis]:
    """They span what is there, so nobody needs to know a feature's range beforehand."""
    search, found = state.manifest.search, []
    for name in search.features:
        values = [value for each in attempts if (value := feature(each, name)) is not None]
        found.append(Axis(name, min(values, default=0), max(values, default=0), search.bins))
    return found


def cell(axes: Iterable[Axis], attempt: Attempt) -> Cell:
    return tuple(axis.bin(attempt) for axis in axes)


def grid(state: State) -> Grid | None:
    """All islands as one, for review."""
    if state.manifest.search.policy != "archive":
        return None
    members = [each.best for each in state.alive.values() if each.best]
    spanned = axes(state, members)
    worst_first = sorted(members, key=lambda each: each.rank or (), reverse=True)
    return Grid(spanned, {cell(spanned, each): each for each in worst_first})


def front(state: State) -> list[Attempt]:
    """Best score first."""
    objective = state.manifest.objective
    points = []
    for attempt in state.ranked() if objective.pareto else ():
        values = [attempt.score, *(feature(attempt, name) for name in objective.pareto)]
        costs = [
            -value if direction == "maximize" else value
            for value, direction in zip(values, [objective.direction, *objective.pareto.values()])
            if value is not None
        ]
        if len(costs) == len(values):
            points.append((costs, attempt))
    # In this order no point is beaten by a later one.
    points.sort(key=lambda point: point[0])
    kept: list[tuple[list[float], Attempt]] = []
    for costs, attempt in points:
        if not any(all(a <= b for a, b in zip(other, costs)) for other, _ in reversed(kept)):
            kept.append((costs, attempt))
    return [attempt for _, attempt in kept]
