import numpy as np

# A gap between these shares of a bin is too wide to waste, and too narrow to fill.
SNUG = 0.05
USEFUL = 0.2
AWKWARD_PENALTY = 0.0


def priority(item: int, remaining: np.ndarray) -> np.ndarray:
    """Best fit, as long as the penalty is 0."""
    gap = (remaining - item) / remaining[-1]
    return -gap - AWKWARD_PENALTY * ((gap > SNUG) & (gap < USEFUL))
