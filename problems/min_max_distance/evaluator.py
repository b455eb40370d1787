"""Scores the squared ratio of the largest distance to the smallest, in exact arithmetic."""

from fractions import Fraction

from harness import Candidate, Invalid, Task
from harness.kit import answers, geometry
from harness.kit.drawing import BLUE, RED, Picture
from harness.kit.exact import up, whole


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    n, dimension = answers.param(task, "n", 2, 500), answers.param(task, "dimension", 1, 32)
    answer = candidate.call("solution.py:solve", **task.params)
    points = answers.array(answer, (n, dimension), f"{n} rows of {dimension} coordinates")
    exact, _ = whole(points)
    squares = {
        (i, j): square
        for i in range(n)
        for j, square in enumerate(geometry.squared_distances(exact, i), i + 1)
    }
    nearest = min(squares, key=squares.get)
    smallest, largest = squares[nearest], max(squares.values())
    if smallest == 0:
        raise Invalid(f"points {nearest[0]} and {nearest[1]} are the same")
    if dimension == 2:
        picture = Picture(points)
        for pair, square in squares.items():
            if 1000 * square <= 1001 * smallest or 1001 * square >= 1000 * largest:
                picture.line(points[list(pair)], RED if 2 * square > smallest + largest else BLUE)
        picture.dots(points)
        task.artifact("points.svg", picture.svg())
    return {"score": up(Fraction(largest, smallest))}
