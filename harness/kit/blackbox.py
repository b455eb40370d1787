"""Runs an optimiser against functions that stay here, where its calls are counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers, drawing, imports
from harness.kit.answers import Floats

# Not the libraries that define the functions: with those, a candidate could call them uncounted.
PACKAGES = ("numpy", "scipy", "cma")


@dataclass(frozen=True)
class Function:
    name: str
    measure: Callable[[Floats], float]
    dimension: int
    arguments: tuple[Any, ...]  # What the optimiser is told, between the function and the budget.
    quality: Callable[[Floats], Floats]  # From best values so far to scores in [0, 1].


def secret_generator(task: Task) -> np.random.Generator:
    """The files in `hidden/` add to `task.seed`, which is short enough to be found by trial.

    A bundled problem's is `salt-public`. Were it `salt`, that would replace the machine's secret,
    and whoever has the package could work out the instances of every split.
    """
    salt = b"".join(path.read_bytes().strip() for path in sorted(task.hidden.glob("salt*")))
    salt += f" {task.split} {task.seed}".encode()
    return np.random.default_rng(list(sha256(salt).digest()))


def boxed(
    name: str,
    measure: Callable[[Floats], float],
    lower: Sequence[float],
    upper: Sequence[float],
    optimum: float,
    errors: tuple[float, float],
    is_strict: bool = True,
) -> Function:
    """Quality is the log of the error, clipped to `errors` and scaled to [0, 1]."""
    low, high = np.array(lower, dtype=float), np.array(upper, dtype=float)

    def inside(x: Floats) -> float:
        return measure(x) if ((low <= x) & (x <= high)).all() else np.inf

    def quality(best: Floats) -> Floats:
        least, most = np.log(errors)
        scaled: Floats = (most - np.log((best - optimum).clip(*errors))) / (most - least)
        return scaled

    return Function(name, inside if is_strict else measure, len(low), (low, high), quality)


def score(candidate: Candidate, task: Task, functions: Sequence[Function]) -> dict[str, float]:
    """Quality, averaged over the budget and the functions."""
    budget = answers.param(task, "budget", 1, 1_000_000)
    imports.allow_only(candidate, PACKAGES)
    total, used, areas = np.zeros(budget), 0, {}
    for function in functions:
        counter = _Counter(function, budget)
        try:
            candidate.call("solution.py:optimize", counter, *function.arguments, budget)
        except _Spent:  # That ended the candidate's process.
            imports.allow_only(candidate, PACKAGES)
        curve = function.quality(counter.close())
        total, used, areas[function.name] = total + curve, used + len(counter.values), curve.mean()
    task.note("; ".join(f"{name}: {area:.3f}" for name, area in sorted(areas.items())))
    curve = total / len(functions)
    task.artifact("convergence.svg", drawing.steps(curve))
    return {
        "score": curve.mean(),
        "final": curve[-1],
        "budget_used": used / budget / len(functions),
    }


class _Spent(Exception):
    """The optimiser asked for more than its budget."""


class _Counter:
    def __init__(self, function: Function, budget: int) -> None:
        self.function, self.budget, self.is_closed = function, budget, False
        self.values: list[float] = []

    def __call__(self, x: object) -> float | Floats:
        """One point, or rows of points that count as one call each."""
        if self.is_closed:
            raise Invalid("a function was called after its optimize had returned")
        if not (left := self.budget - len(self.values)):
            raise _Spent
        rows = x if answers.is_list(x) and len(x) and answers.is_list(x[0]) else [x]
        dimension = self.function.dimension
        what = f"a point of {dimension} numbers, or rows of them"
        values = [
            self.function.measure(point)
            for point in answers.array(rows[:left], (None, dimension), what)
        ]
        values = [np.inf if np.isnan(each) else float(each) for each in values]
        self.values += values
        if len(rows) > left:
            raise _Spent
        return np.array(values) if rows is x else values[0]

    def close(self) -> Floats:
        """The best value after each call of the budget."""
        self.is_closed = True
        if not self.values:
            raise Invalid("optimize returned without calling the function")
        unused = [np.inf] * (self.budget - len(self.values))
        return np.minimum.accumulate(self.values + unused)
