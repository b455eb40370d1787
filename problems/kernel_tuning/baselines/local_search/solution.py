from collections.abc import Callable

import numpy as np


def optimize(function: Callable, values: dict[str, list], space: np.ndarray, budget: int) -> None:
    """Changes one setting at a time, takes the first gain, and restarts where there is none."""
    untried, here, time = np.ones(len(space), dtype=bool), 0, np.inf
    for _ in range(min(budget, len(space))):
        options = untried & ((space != space[here]).sum(axis=1) == 1)
        if time == np.inf or not options.any():
            options, time = untried, np.inf
        there = np.random.choice(np.flatnonzero(options))
        untried[there] = False
        if (found := function(space[there])) < time:
            here, time = there, found
