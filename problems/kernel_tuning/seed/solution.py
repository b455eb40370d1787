from collections.abc import Callable

import numpy as np

FIRST_SAMPLES = 20
BATCH = 5
SCATTER = 1.0  # How often a farther configuration is preferred to a nearer one.


def optimize(function: Callable, values: dict[str, list], space: np.ndarray, budget: int) -> None:
    """Random configurations first, then untried ones near the best so far."""
    times = np.full(len(space), np.nan)
    chosen = np.random.permutation(len(space))[: min(max(1, FIRST_SAMPLES), budget)]
    while len(chosen):
        times[chosen] = function(space[chosen])
        budget -= len(chosen)
        untried = np.flatnonzero(np.isnan(times))
        distances = abs(space[untried] - space[np.nanargmin(times)]).sum(axis=1)
        order = np.argsort(distances + SCATTER * np.random.randn(len(untried)))
        chosen = untried[order[: min(BATCH, budget)]]
