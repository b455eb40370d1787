"""Packings of circles: what counts as rounding, its repair, and the exact check."""

from collections.abc import Callable
from fractions import Fraction
from itertools import combinations

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers
from harness.kit.answers import Floats, Integers
from harness.kit.drawing import Picture
from harness.kit.exact import only_rounding, whole

MAX_CIRCLES = 1000
# Whether circles lie in the container, given x, y, r and the unit, all over one denominator.
Fits = Callable[[Integers, Integers, Integers, int], bool]


def ask(candidate: Candidate, task: Task) -> Floats:
    """The `n` rows of x, y, r that `solve` returns."""
    n = answers.param(task, "n", 1, MAX_CIRCLES)
    answer = candidate.call("solution.py:solve", **task.params)
    rows = answers.array(answer, (n, 3), f"{n} rows of x, y, r")
    if (rows[:, 2] < 0).any():
        raise Invalid(f"circle {rows[:, 2].argmin()} has a negative radius")
    return rows


def worst_residual(rows: Floats, overhang: float, fault: str) -> float:
    """The larger of the overhang and the deepest overlap. More than rounding is refused."""
    x, y, r = rows.T
    only_rounding(overhang, fault)
    overlap = r[:, None] + r - np.hypot(x[:, None] - x, y[:, None] - y)
    np.fill_diagonal(overlap, -np.inf)
    i, j = np.unravel_index(overlap.argmax(), overlap.shape)
    only_rounding(overlap[i, j], f"the circles in rows {i} and {j} overlap")
    return float(max(0.0, overhang, overlap[i, j]))


def exact_radii(rows: Floats, fits: Fits, size: float = 1) -> list[Fraction]:
    """Shrinks all radii alike, by the least 2**-k of the size that makes the packing valid."""
    numbers, unit = whole(np.append(rows, size))
    numbers, unit = numbers << 56, unit << 56
    (x, y, given), span = numbers[:-1].reshape(-1, 3).T, numbers[-1]
    apart = [
        (i, j, (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2)
        for i, j in combinations(range(len(rows)), 2)
        if max(abs(x[i] - x[j]), abs(y[i] - y[j])) < given[i] + given[j]
    ]
    for cut in (0, *(span >> bits for bits in range(56, 37, -1))):
        r = np.maximum(given - cut, 0)
        if fits(x, y, r, unit) and all(square >= (r[i] + r[j]) ** 2 for i, j, square in apart):
            return [Fraction(each, unit) for each in r]
    raise Invalid("the packing is not valid in exact arithmetic")


def drawn(picture: Picture, rows: Floats) -> str:
    largest = rows[:, 2].max() or 1
    for x, y, r in rows:
        picture.circle(x, y, r, f"hsl(205,65%,{95 - 55 * r / largest:.0f}%)")
    return picture.svg()


def drawn_in_box(rows: Floats, left: float, bottom: float, right: float, top: float) -> str:
    corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
    picture = Picture(corners)
    picture.polygon(corners, "white")
    return drawn(picture, rows)
