import numpy as np

OFFSET = 0.05
POWER = 0.3


def solve(n: int) -> np.ndarray:
    """A falling power law."""
    return ((np.arange(n) + 0.5) / n + abs(OFFSET)) ** -POWER
