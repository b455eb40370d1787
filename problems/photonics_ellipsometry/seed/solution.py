from collections.abc import Callable

import numpy as np

SAMPLES = 20
ZOOM = 0.6


def optimize(function: Callable, lower: np.ndarray, upper: np.ndarray, budget: int) -> None:
    """Random search in a box that closes in on the best point."""
    best, value, reach = (lower + upper) / 2, np.inf, (upper - lower) / 2
    for _ in range(max(1, budget // SAMPLES)):
        low, high = np.maximum(lower, best - reach), np.minimum(upper, best + reach)
        points = np.random.uniform(low, high, (SAMPLES, len(best))).clip(lower, upper)
        values = function(points)
        if values.min() < value:
            best, value = points[values.argmin()], values.min()
        reach *= min(abs(ZOOM), 1)
