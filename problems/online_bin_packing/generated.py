"""The training streams."""

from typing import NamedTuple

import numpy as np
from numpy.random import RandomState


class Stream(NamedTuple):
    group: str
    capacity: int
    items: list[int]


def streams(family: str, capacity: int, sizes: np.ndarray) -> list[Stream]:
    """One for each row of sizes."""
    rows = sizes.round().clip(1, capacity).astype(int).tolist()
    return [Stream(f"{family}_{len(items)}", capacity, items) for items in rows]


def uniform(random: RandomState, count: int, length: int) -> list[Stream]:
    """As in OR-Library's sets."""
    return streams("uniform", 150, random.randint(20, 101, (count, length)))


def weibull(random: RandomState, count: int, length: int) -> list[Stream]:
    """As in FunSearch's sets."""
    return streams("weibull", 100, 45 * random.weibull(3, (count, length)))


def train() -> list[Stream]:
    random = RandomState(1)
    return uniform(random, 4, 500) + weibull(random, 2, 1000)
