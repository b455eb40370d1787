from itertools import combinations

import numpy as np

SEED = 0
ROUNDS = 1000
STEP = 0.2
CORNERS = np.array([(0, 0), (1, 0), (0.5, np.sqrt(3) / 2)])


def solve(n: int) -> np.ndarray:
    """Moves one point at a time, and keeps the move unless it does harm."""
    rng = np.random.default_rng(SEED)
    triples = np.array(list(combinations(range(n), 3)))
    weights, best = rng.dirichlet([1, 1, 1], n), 0.0  # Each point is a mix of the corners.
    for _ in range(ROUNDS):
        trial, mover = weights.copy(), rng.integers(n)
        trial[mover] = (trial[mover] + STEP * rng.normal(size=3)).clip(1e-9)
        trial[mover] /= trial[mover].sum()
        smallest = abs(np.linalg.det(trial[triples])).min()
        if smallest >= best:
            weights, best = trial, smallest
    return weights @ CORNERS
