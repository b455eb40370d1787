"""Scores the smallest triangle's share of the container, in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np

from harness import Candidate, Task
from harness.kit import answers, geometry
from harness.kit.exact import down, only_rounding, whole

# Ratios of areas ignore stretching, so a rational height loses nothing.
HEIGHT = math.sqrt(3) / 2
CONTAINER = np.array([(0, 0), (1, 0), (0.5, HEIGHT)])


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    n = answers.param(task, "n", 3, 100)
    answer = candidate.call("solution.py:solve", **task.params)
    points = answers.array(answer, (n, 2), f"{n} rows of x, y")
    *exact, a, b, c = whole(np.vstack([points, CONTAINER]))[0].tolist()
    container = geometry.twice_area(a, b, c)
    enlargement = Fraction(1)
    for side in ((a, b), (b, c), (c, a)):
        depth, index = min((geometry.twice_area(*side, each), i) for i, each in enumerate(exact))
        outside = Fraction(max(0, -depth), container)
        only_rounding(down(outside), f"point {index} leaves the triangle")
        enlargement += outside
    smallest, corners = geometry.smallest_triangle(exact)
    task.note(f"The smallest triangle has points {corners}.")
    task.artifact("points.svg", geometry.drawn_with_triangle(points, CONTAINER, corners))
    return {"score": down(smallest / (container * enlargement**2))}
