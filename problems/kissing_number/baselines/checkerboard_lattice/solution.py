from itertools import combinations, product

import numpy as np


def solve(dimension: int) -> list[np.ndarray]:
    """The shortest vectors of the lattice D_n."""
    pairs = combinations(np.eye(dimension, dtype=int), 2)
    return [a * one + b * other for one, other in pairs for a, b in product([-1, 1], repeat=2)]
