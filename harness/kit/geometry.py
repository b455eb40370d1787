"""Areas and distances of points with whole coordinates, so that all are exact."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from harness.kit.answers import Floats, Integers
from harness.kit.drawing import RED, Picture

Point = Sequence[int]


def twice_area(a: Point, b: Point, c: Point) -> int:
    """Positive if the corners run anticlockwise."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def smallest_triangle(points: Sequence[Point]) -> tuple[int, tuple[int, int, int]]:
    """Twice its area, and which points are its corners."""
    return min(
        (abs(twice_area(points[i], points[j], points[k])), (i, j, k))
        for i, j, k in combinations(range(len(points)), 3)
    )


def convex_hull(points: Sequence[Point]) -> list[int]:
    """Which points are its corners, anticlockwise. Qhull would round."""
    order = sorted(range(len(points)), key=lambda index: tuple(points[index]))
    hull: list[int] = []
    for sweep in (order, order[::-1]):
        chain: list[int] = []
        for index in sweep:
            while len(chain) > 1 and twice_area(*(points[i] for i in (*chain[-2:], index))) <= 0:
                chain.pop()
            chain.append(index)
        hull += chain[:-1]
    return hull


def squared_distances(points: Integers, index: int) -> Integers:
    """From one point to each later one. A row at a time keeps memory small."""
    differences = points[index + 1 :] - points[index]
    return np.asarray((differences * differences).sum(axis=1))


def drawn_with_triangle(points: Floats, outline: Floats, corners: Sequence[int]) -> str:
    picture = Picture(outline)
    picture.polygon(outline, "white")
    picture.polygon(points[list(corners)], RED)
    picture.dots(points)
    return picture.svg()
