from collections.abc import Callable

import numpy as np

POPULATION = 20
ELITE_SHARE = 0.25
FIRST_SPREAD = 0.3
MEMORY = 0.5  # The share of the old spread that each generation keeps.


def optimize(function: Callable, lower: np.ndarray, upper: np.ndarray, budget: int) -> None:
    """An evolution strategy with a step size for each axis."""
    mean, spread = (lower + upper) / 2, FIRST_SPREAD * (upper - lower)
    for _ in range(max(1, budget // POPULATION)):
        points = (mean + spread * np.random.randn(POPULATION, len(mean))).clip(lower, upper)
        elite = points[function(points).argsort()[: max(2, round(ELITE_SHARE * POPULATION))]]
        spread = MEMORY * spread + (1 - MEMORY) * np.sqrt(((elite - mean) ** 2).mean(axis=0))
        mean = elite.mean(axis=0)
