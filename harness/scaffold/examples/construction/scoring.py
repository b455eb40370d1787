from itertools import combinations
from math import dist

from harness import Invalid


def score(points: list[tuple[float, float]], n: int) -> float:
    if len(points) != n:
        raise Invalid(f"expected {n} points, got {len(points)}")
    if not all(0 <= x <= 1 and 0 <= y <= 1 for x, y in points):
        raise Invalid("a point lies outside the unit square")
    return min(dist(one, other) for one, other in combinations(points, 2))
