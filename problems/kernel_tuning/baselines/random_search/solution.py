from collections.abc import Callable

import numpy as np


def optimize(function: Callable, values: dict[str, list], space: np.ndarray, budget: int) -> None:
    function(np.random.permutation(space)[:budget])
