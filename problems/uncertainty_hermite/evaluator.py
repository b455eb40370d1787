"""Scores the last sign change of a sum of Hermite polynomials, with roots isolated exactly."""

from math import factorial

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers
from harness.kit.exact import PI_BELOW, up, whole
from harness.kit.roots import last_sign_change

MAX_SPAN = 1e60  # Longer numbers make the exact arithmetic slow.


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    terms = answers.param(task, "terms", 1, 12)
    answer = candidate.call("solution.py:solve", **task.params)
    given = answers.array(answer, [terms], f"{terms} coefficients")
    if not given.any():
        raise Invalid("the coefficients must not all be 0")
    if abs(given).max() / MAX_SPAN > abs(given[given != 0]).min():
        raise Invalid(f"coefficients other than 0 may differ by a factor of {MAX_SPAN:g} at most")
    *basis, last = (hermite(4 * index, 2 * terms) for index in range(terms + 1))
    partial = whole(given)[0] @ np.array(basis)
    square = last_sign_change((partial * last[-1] - last * partial[-1]).tolist())
    if square is None:
        raise Invalid("P never changes sign")
    return {"score": up(square / (2 * PI_BELOW)), "root": up(square) ** 0.5}


def hermite(order: int, degree: int) -> np.ndarray:
    """An even one, as a polynomial in x² from that degree down."""
    coefficients = [
        (-1) ** m
        * 2 ** (order - 2 * m)
        * factorial(order)
        // (factorial(m) * factorial(order - 2 * m))
        for m in range(order // 2 + 1)
    ]
    return np.array([0] * (degree - order // 2) + coefficients, dtype=object)
