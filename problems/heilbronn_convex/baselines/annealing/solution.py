from itertools import combinations

import numpy as np
from scipy.spatial import ConvexHull

ROUNDS = 30_000


def solve(n: int) -> np.ndarray:
    """Simulated annealing, one point at a time."""
    rng = np.random.default_rng(0)
    i, j, k = np.array(list(combinations(range(n), 3))).T

    def share(points: np.ndarray) -> float:
        one, other = points[j] - points[i], points[k] - points[i]
        smallest = abs(one[:, 0] * other[:, 1] - one[:, 1] * other[:, 0]).min() / 2
        return smallest / ConvexHull(points).volume

    points, value = rng.normal(size=(n, 2)), 0.0
    for heat in np.geomspace(0.1, 0.001, ROUNDS):
        trial = points.copy()
        trial[rng.integers(n)] += rng.normal(size=2) * 10 ** rng.uniform(-2.5, 0) * points.std()
        if (found := share(trial)) > value * (1 - rng.exponential(heat)):
            points, value = trial, found
    return points
