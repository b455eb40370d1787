from itertools import combinations

import numpy as np
from scipy.optimize import minimize

STARTS = 100


def solve(n: int) -> np.ndarray:
    """The best of many random starts, each refined by SLSQP, in the triangle u, v, 1-u-v >= 0."""
    rng = np.random.default_rng(0)
    i, j, k = np.array(list(combinations(range(n), 3))).T

    def areas(points: np.ndarray) -> np.ndarray:
        one, other = points[j] - points[i], points[k] - points[i]
        return abs(one[:, 0] * other[:, 1] - one[:, 1] * other[:, 0])

    def slack(flat: np.ndarray) -> np.ndarray:
        points = flat[:-1].reshape(n, 2)
        return np.append(areas(points) - flat[-1], 1 - points.sum(axis=1))

    def refined() -> np.ndarray:
        flat = minimize(
            lambda flat: -flat[-1],
            np.append(rng.dirichlet([1, 1, 1], n)[:, :2], 0),
            method="SLSQP",
            bounds=[(0, 1)] * (2 * n + 1),
            constraints={"type": "ineq", "fun": slack},
        ).x
        points = flat[:-1].reshape(n, 2).clip(0)
        return points / points.sum(axis=1).max()

    best = max((refined() for _ in range(STARTS)), key=lambda points: areas(points).min())
    return best @ [(1, 0), (0.5, np.sqrt(3) / 2)]
