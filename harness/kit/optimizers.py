"""The textbook optimisers that black-box problems use as baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np

from harness.kit.answers import Floats


def random_search(function: Callable[..., Any], lower: Floats, upper: Floats, budget: int) -> None:
    function(np.random.uniform(lower, upper, (budget, len(lower))))


def cma_es(function: Callable[..., Any], lower: Floats, upper: Floats, budget: int) -> None:
    """Hansen's own, restarted with twice the population whenever it stalls."""
    import cma

    options = {"bounds": [0, 1], "verbose": -9, "seed": np.nan}  # NaN: NumPy is seeded already.
    while budget:
        strategy = cma.CMAEvolutionStrategy(np.random.uniform(0.2, 0.8, len(lower)), 0.2, options)
        while budget and not strategy.stop():
            points = strategy.ask()
            values = function((lower + (upper - lower) * points[:budget]).clip(lower, upper))
            if budget := budget - len(values):
                strategy.tell(points, values.tolist())
        options["popsize"] = 2 * strategy.popsize
