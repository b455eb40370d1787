import math

import numpy as np

ASPECT = 1.5  # Columns for each row.
STAGGER = 0.2  # How far every other row is shifted, in diameters.


def solve(n: int) -> np.ndarray:
    """Equal circles in staggered rows, scaled to fit."""
    row, column = np.divmod(np.arange(n), max(1, round(math.sqrt(n * ASPECT))))
    shift = min(abs(STAGGER), 0.5)
    x, y = column + shift * (row % 2), row * math.sqrt(1 - shift**2)
    return np.column_stack([x, y, np.full(n, 0.5)]) * 2 / (x.max() + y.max() + 2)
