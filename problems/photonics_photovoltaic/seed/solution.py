from collections.abc import Callable

import numpy as np

CHILDREN = 10
STEP = 0.2
CHANGED_SHARE = 0.3


def optimize(function: Callable, lower: np.ndarray, upper: np.ndarray, budget: int) -> None:
    """Hill climbing that changes a few layers at a time."""
    best, value = np.random.uniform(lower, upper), np.inf
    for _ in range(max(1, budget // CHILDREN)):
        changed = np.random.random((CHILDREN, len(best))) < CHANGED_SHARE
        moves = STEP * (upper - lower) * np.random.randn(*changed.shape) * changed
        points = (best + moves).clip(lower, upper)
        values = function(points)
        if values.min() < value:
            best, value = points[values.argmin()], values.min()
