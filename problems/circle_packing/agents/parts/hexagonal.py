import numpy as np


def layout(n: int, rng: np.random.Generator) -> np.ndarray:
    """Staggered rows of nearly equal length."""
    rows = int(np.sqrt(n)) + rng.integers(2)
    lengths = rng.permutation([len(row) for row in np.array_split(np.arange(n), rows)])
    centres = [
        ((i + 0.5 + 0.5 * (row % 2)) / (length + 0.5), (row + 0.5) / rows)
        for row, length in enumerate(lengths)
        for i in range(length)
    ]
    return np.array(centres) + rng.normal(0, 0.1 / rows, (n, 2))
