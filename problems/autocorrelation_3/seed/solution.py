import numpy as np

OFFSET = 0.05
POWER = 0.3
RIPPLE = 0.2
WAVES = 3.0


def solve(n: int, variant: str) -> np.ndarray:
    """A falling power law with a ripple, for either variant."""
    x = (np.arange(n) + 0.5) / n
    return (x + abs(OFFSET)) ** -POWER + RIPPLE * np.cos(2 * np.pi * WAVES * x)
