from collections.abc import Callable

import numpy as np

CHILDREN = 10
STEP = 0.2
SHRINK = 0.9  # After a generation without gain.


def optimize(function: Callable, lower: np.ndarray, upper: np.ndarray, budget: int) -> None:
    """Hill climbing, with a step that shrinks."""
    best, value, step = np.random.uniform(lower, upper), np.inf, STEP * (upper - lower)
    for _ in range(max(1, budget // CHILDREN)):
        points = (best + step * np.random.randn(CHILDREN, len(best))).clip(lower, upper)
        values = function(points)
        if values.min() < value:
            best, value = points[values.argmin()], values.min()
        else:
            step *= min(SHRINK, 1)
