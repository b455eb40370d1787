"""Builds both spanning trees itself."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers, drawing, heuristics, imports, instances, plane

MAX_POINTS = 2000
MAX_COORDINATE = 1e100


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    sets, results = instances.load(task, read, ".txt", ""), []
    imports.allow_only(candidate)
    for group, points in sets:
        most, answer = 2 * len(points), candidate.call("solution.py:solve", points)
        extra = answers.array(answer, [range(most + 1), 2], f"up to {most} rows of x, y")
        if (np.abs(extra) > MAX_COORDINATE).any():
            raise Invalid(f"a coordinate is over {MAX_COORDINATE:g}")
        edges = tree(np.vstack([points, extra]))
        if not results:
            task.artifact("tree.svg", draw(points, extra, edges))
        results.append(heuristics.Result(group, length(edges) / length(tree(points))))
    return heuristics.metrics("ratio", results, heuristics.mean)


def tree(points: plane.Points) -> np.ndarray:
    """The two ends of each edge."""
    x, y = points.T
    return points[np.array(plane.spanning_tree(np.hypot(x[:, None] - x, y[:, None] - y)))]


def length(edges: np.ndarray) -> float:
    return math.fsum(math.dist(*ends) for ends in edges)


def draw(points: plane.Points, extra: plane.Points, edges: np.ndarray) -> str:
    picture = drawing.Picture(np.vstack([points, extra]))
    for ends in edges:
        picture.line(ends)
    picture.dots(extra, drawing.RED)
    picture.dots(points)
    return picture.svg()


def read(path: Path) -> Iterator[tuple[str, plane.Points]]:
    """OR-Library: a count; then for each instance its number of points, and their x and y."""
    words = (word for row in instances.rows(path) for word in row)
    if (count := instances.whole(next(words, 0))) < 1:
        raise ValueError("its first line must be the number of instances")
    for number in range(1, count + 1):
        if not 2 <= (size := instances.whole(next(words, 0))) <= MAX_POINTS:
            raise ValueError(f"instance {number} must have 2 to {MAX_POINTS:,} points")
        numbers = np.array(list(islice(words, 2 * size)), float)
        if len(numbers) < 2 * size or not (np.abs(numbers) < MAX_COORDINATE).all():
            raise ValueError(f"instance {number} needs {size} lines of x and y")
        if not np.ptp(points := numbers.reshape(size, 2), axis=0).any():
            raise ValueError(f"the points of instance {number} all coincide")
        yield path.stem, points
    if extra := next(words, None):
        raise ValueError(f"{extra} follows the last of its {count} instances")
