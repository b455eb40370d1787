"""Points in the plane: layouts that more than one problem trains on, and spanning trees."""

from typing import Any

import numpy as np
from numpy.random import RandomState  # Its streams are frozen, unlike `Generator`'s.
from numpy.typing import NDArray

Points = NDArray[np.float64]


def uniform(random: RandomState, size: int) -> Points:
    return random.random_sample((size, 2))


def clustered(random: RandomState, size: int) -> Points:
    centres = uniform(random, 2 + size // 25)
    return centres[random.randint(len(centres), size=size)] + random.normal(0, 0.05, (size, 2))


def spanning_tree(lengths: NDArray[Any]) -> list[tuple[int, int]]:
    """The edges of a least one. SciPy's would take a length of 0 for a missing edge."""
    size, edges = len(lengths), []
    nearest, parent = lengths[0].astype(float), np.zeros(size, int)
    outside = np.arange(size) > 0
    for _ in range(size - 1):
        joined = int(np.where(outside, nearest, np.inf).argmin())
        edges.append((int(parent[joined]), joined))
        outside[joined] = False
        closer = lengths[joined] < nearest
        nearest[closer], parent[closer] = lengths[joined][closer], joined
    return edges
