"""The attempts that no other matches on the score and on every metric of `objective.pareto`."""

from harness.search.grid import feature
from harness.search.state import Attempt, State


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
