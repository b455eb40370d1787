import numpy as np

SEED = 0
TRIES = 3000
WEIGHT = 4  # Entries that are not 0.


def solve(dimension: int) -> list[list[int]]:
    """Tries random vectors of 0, 1 and -1, and keeps each that fits."""
    rng = np.random.default_rng(SEED)
    weight = min(max(WEIGHT, 1), dimension)
    kept = np.zeros((0, dimension), dtype=int)
    for _ in range(TRIES):
        vector = rng.choice([-1, 1], dimension) * (rng.permutation(dimension) < weight)
        if (2 * kept @ vector <= weight).all():
            kept = np.vstack([kept, vector])
    return kept.tolist()
