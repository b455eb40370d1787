from collections.abc import Callable

import numpy as np

POPULATION = 25
WEIGHT = 0.6
CROSSOVER = 0.7


def optimize(function: Callable, lower: np.ndarray, upper: np.ndarray, budget: int) -> None:
    """Differential evolution, with trials clipped to the box."""
    points = np.random.uniform(lower, upper, (POPULATION, len(lower)))
    values = function(points)
    for _ in range(budget // POPULATION - 1):
        a, b, c = (np.random.permutation(points) for _ in range(3))
        crossed = np.random.random(points.shape) < CROSSOVER
        trials = np.where(crossed, a + WEIGHT * (b - c), points).clip(lower, upper)
        found = function(trials)
        better = found <= values
        points[better], values[better] = trials[better], found[better]
