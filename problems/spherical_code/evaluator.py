"""Scores the smallest angle. Its cosine is exact, and the angle is rounded down."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers
from harness.kit.drawing import BLUE, INK, Picture
from harness.kit.exact import down, up, whole

SAFETY = 1 - 2**-50  # Covers the roundings of two roots and an arctangent.


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    n = answers.param(task, "n", 2, 500)
    answer = candidate.call("solution.py:solve", **task.params)
    points = answers.array(answer, (n, 3), f"{n} rows of x, y, z")
    if not points.any(axis=1).all():
        raise Invalid(f"point {points.any(axis=1).argmin()} is the origin, which has no direction")
    exact = np.array([whole(point)[0] for point in points])
    dots = (exact @ exact.T).tolist()
    # The square of the cosine, with the cosine's sign.
    square, pair = max(
        (Fraction(dots[i][j] * abs(dots[i][j]), dots[i][i] * dots[j][j]), (i, j))
        for i, j in combinations(range(n), 2)
    )
    sine = math.sqrt(down(1 - abs(square)))
    cosine = math.copysign(math.sqrt(abs(up(square))), 1 if square >= 0 else -1)
    angle = math.atan2(sine, cosine) * SAFETY
    task.note(f"The nearest points are {pair}.")
    task.artifact("points.svg", drawn(points))
    return {"score": angle, "degrees": math.degrees(angle)}


def drawn(points: np.ndarray) -> str:
    """Seen from above: the near half is dark."""
    points = points / abs(points).max(axis=1, keepdims=True)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    picture = Picture([(-1, -1), (1, 1)])
    picture.circle(0, 0, 1, "white")
    picture.dots(points[points[:, 2] < 0, :2], BLUE)
    picture.dots(points[points[:, 2] >= 0, :2], INK)
    return picture.svg()
