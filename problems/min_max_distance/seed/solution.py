import numpy as np
from scipy.spatial.distance import pdist

SEED = 0
ROUNDS = 2000
STEP = 0.2


def solve(n: int, dimension: int) -> np.ndarray:
    """Moves one point at a time, and keeps the move unless it does harm."""
    rng = np.random.default_rng(SEED)
    points, best = rng.normal(size=(n, dimension)), np.inf
    for _ in range(ROUNDS):
        trial = points.copy()
        trial[rng.integers(n)] += STEP * rng.normal(size=dimension)
        distances = pdist(trial)
        if distances.max() / distances.min() <= best:
            points, best = trial, distances.max() / distances.min()
    return points
