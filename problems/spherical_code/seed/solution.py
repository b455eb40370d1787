import numpy as np

TURN = 2.4  # Radians from one point to the next.
POLE_GAP = 0.5


def solve(n: int) -> np.ndarray:
    """A spiral from pole to pole."""
    index = np.arange(n)
    z = 1 - 2 * (index + abs(POLE_GAP)) / (n - 1 + 2 * abs(POLE_GAP))
    ring = np.sqrt(1 - z**2)
    return np.column_stack([ring * np.cos(TURN * index), ring * np.sin(TURN * index), z])
