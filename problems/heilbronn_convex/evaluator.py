"""Scores the smallest triangle's share of the convex hull, in exact arithmetic."""

from fractions import Fraction
from itertools import pairwise

from harness import Candidate, Invalid, Task
from harness.kit import answers, geometry
from harness.kit.exact import down, whole


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    n = answers.param(task, "n", 3, 100)
    answer = candidate.call("solution.py:solve", **task.params)
    points = answers.array(answer, (n, 2), f"{n} rows of x, y")
    exact = whole(points)[0].tolist()
    hull = geometry.convex_hull(exact)
    area = sum(geometry.twice_area(exact[hull[0]], exact[i], exact[j]) for i, j in pairwise(hull))
    if area == 0:
        raise Invalid("all points lie on one line")
    smallest, corners = geometry.smallest_triangle(exact)
    task.note(f"The smallest triangle has points {corners}.")
    task.artifact("points.svg", geometry.drawn_with_triangle(points, points[hull], corners))
    return {"score": down(Fraction(smallest, area)), "hull_points": len(hull)}
