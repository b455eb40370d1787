"""The graphs that agents never see."""

import numpy as np
from generated import Graph, graph, plain, planted, usual
from numpy.random import RandomState
from scipy.spatial.distance import cdist


def queens(side: int) -> Graph:
    rows, columns = (abs(each[:, None] - each) for each in np.divmod(np.arange(side**2), side))
    return graph("queens", (rows == 0) | (columns == 0) | (rows == columns))


def validation() -> list[Graph]:
    return usual(RandomState(1_118_402_665))


def holdout() -> list[Graph]:
    random = RandomState(97_356_214)
    points, popularity = random.random_sample((300, 2)), random.pareto(2, 400) + 1
    return [
        plain(random, 500, 0.5),
        planted(random, 450, 0.2, 10),
        graph("geometric", cdist(points, points) < 0.4),
        graph("hubs", random.random_sample((400, 400)) < np.outer(popularity, popularity) / 25),
        queens(11),
    ]
