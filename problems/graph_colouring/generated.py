"""The training graphs."""

from typing import NamedTuple

import numpy as np
from numpy.random import RandomState


class Graph(NamedTuple):
    name: str
    size: int
    edges: np.ndarray


def graph(family: str, adjacent: np.ndarray) -> Graph:
    return Graph(f"{family}_{len(adjacent)}", len(adjacent), np.argwhere(np.triu(adjacent, 1)))


def plain(random: RandomState, size: int, density: float) -> Graph:
    return graph("random", random.random_sample((size, size)) < density)


def planted(random: RandomState, size: int, density: float, colours: int) -> Graph:
    secret = random.permutation(size) % colours
    allowed = secret[:, None] != secret
    return graph("planted", allowed & (random.random_sample((size, size)) < density))


def usual(random: RandomState) -> list[Graph]:
    return [
        *(plain(random, *each) for each in [(125, 0.5), (150, 0.9), (200, 0.1), (250, 0.5)]),
        *(planted(random, *each) for each in [(150, 0.5, 12), (200, 0.25, 8), (250, 0.5, 18)]),
    ]


def train() -> list[Graph]:
    return usual(RandomState(1))
