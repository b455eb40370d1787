import numpy as np

FIRST = 0.3
SECOND = 0.1


def solve(n: int) -> np.ndarray:
    """One half, plus a hump of two cosines."""
    angle = 2 * np.pi * (np.arange(n) + 0.5) / n
    wave = -FIRST * np.cos(angle) - SECOND * np.cos(2 * angle)
    wave -= wave.mean()
    return 0.5 + wave / max(1, 2 * abs(wave).max())
