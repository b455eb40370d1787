"""The tuner's optimizer: a probe of each constant finds its scale, then CMA-ES moves them all."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import asinh, inf, sinh

Values = tuple[int | float, ...]
Cost = Callable[[Values], float]  # Less is better, and a failure is infinite.

_MOST_AT_ONCE = 12
_DOUBLINGS = 8
_WIDE = 1.5  # A step that changes a constant about fourfold.
_IDLE_ROUNDS = 4  # Of CMA-ES without a new value, after which it starts again.
_STARTS = 20


@dataclass
class Axis:
    """A constant as a position that is linear near zero, and logarithmic far from it.

    So one step means as much to 0.001 as to 50,000, and a constant can still change its sign.
    """

    index: int
    origin: int | float
    step: float

    def __post_init__(self) -> None:
        self._unit = abs(self.origin) / 2 or 1
        self.position = asinh(self.origin / self._unit)
        if isinstance(self.origin, int):
            self.step = max(self.step, self.least_step)

    @property
    def least_step(self) -> float:
        """For an integer, the step that changes it by about one."""
        size = abs(self.value(self.position))
        whole = asinh((size + 1) / self._unit) - asinh(size / self._unit)
        return whole if isinstance(self.origin, int) else 1e-9

    def value(self, position: float) -> int | float:
        value = max(-1e300, min(1e300, self._unit * sinh(max(-30, min(30, position)))))
        return round(value) if isinstance(self.origin, int) else float(f"{value:.9g}")


def minimize(cost: Cost, start: Values, step: float, probes: int, rng: random.Random) -> None:
    """Goes on until `cost` raises, or nothing is left to try. The caller keeps the best."""
    values, axes = list(start), list[Axis]()
    for index, origin in enumerate(start[:probes]):
        axis = Axis(index, origin, step * rng.uniform(0.7, 1.4))
        if len(axes) < _MOST_AT_ONCE and _probe(cost, values, axis):
            axes.append(axis)
    for restart in range(_STARTS if axes else 0):
        _evolve(cost, values, axes, 2 ** min(restart, 5), rng)


def _probe(cost: Cost, values: list[int | float], axis: Axis) -> bool:
    """Walks downhill along one constant and sets its step. False if tuning it seems of no use."""

    def at(position: float) -> float:
        return cost((*values[: axis.index], axis.value(position), *values[axis.index + 1 :]))

    def sides() -> tuple[float, float]:
        return at(axis.position - axis.step), at(axis.position + axis.step)

    here = cost(tuple(values))
    below, above = sides()
    if below == here == above:
        axis.step = max(_WIDE, 2 * axis.step)
    elif below == above == inf and isinstance(axis.origin, float):
        axis.step /= 10
    below, above = sides()
    if {below, above} <= {here, inf}:
        return False
    if min(below, above) < here:
        direction = -1 if below < above else 1
        for _ in range(_DOUBLINGS):
            if (there := at(position := axis.position + direction * axis.step)) >= here:
                break
            here, axis.position, axis.step = there, position, 2 * axis.step
            values[axis.index] = axis.value(position)
        below, above = sides()
    # The lowest point of the parabola through the three says how far off the constant still is.
    if 0 < (bend := below + above - 2 * here) < inf:
        shift = axis.step * max(-1, min(1, (below - above) / (2 * bend)))
        if at(axis.position + shift) < here:
            axis.position += shift
            values[axis.index] = axis.value(axis.position)
        axis.step = max(abs(shift), axis.step / 4)
    axis.step = max(min(axis.step, _WIDE), axis.least_step)
    return True


def _evolve(
    cost: Cost, values: list[int | float], axes: Sequence[Axis], sigma: float, rng: random.Random
) -> None:
    import numpy as np
    from cmaes import CMA  # Late: it loads SciPy.

    def placed(offsets: Sequence[float]) -> Values:
        moved = {a.index: a.value(a.position + a.step * x) for a, x in zip(axes, offsets)}
        return tuple(moved.get(index, value) for index, value in enumerate(values))

    # It needs two dimensions to learn a shape in. A spare one moves nothing.
    optimizer = CMA(np.zeros(max(2, len(axes))), sigma, seed=rng.getrandbits(31))
    idle = 0
    while idle < _IDLE_ROUNDS and not optimizer.should_stop():
        points = [optimizer.ask() for _ in range(optimizer.population_size)]
        costs = [cost(placed(point.tolist())) for point in points]
        order = sorted(set(costs))  # Only ranks count, and it takes no infinity.
        optimizer.tell([(point, order.index(each)) for point, each in zip(points, costs)])
        idle = idle + 1 if len(order) == 1 else 0
