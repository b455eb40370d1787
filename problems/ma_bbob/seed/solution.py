from collections.abc import Callable

import numpy as np

PARTICLES = 20
INERTIA = 0.7
OWN_PULL = 1.5
SWARM_PULL = 1.5


def optimize(function: Callable, lower: np.ndarray, upper: np.ndarray, budget: int) -> None:
    """A particle swarm."""
    points = np.random.uniform(lower, upper, (PARTICLES, len(lower)))
    speeds, bests, values = np.zeros_like(points), points.copy(), function(points)
    for _ in range(budget // PARTICLES - 1):
        own, swarm = np.random.random((2, *points.shape))
        pull = OWN_PULL * own * (bests - points) + SWARM_PULL * swarm * (
            bests[values.argmin()] - points
        )
        speeds = (INERTIA * speeds + pull).clip(lower - upper, upper - lower)
        points = (points + speeds).clip(lower, upper)
        found = function(points)
        bests[found < values] = points[found < values]
        values = np.minimum(values, found)
