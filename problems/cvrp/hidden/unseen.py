"""The instances that agents never see. After a change, run benchmarks/references.py."""

import numpy as np
from generated import draw, network, usual
from numpy.random import RandomState

from harness.kit import plane, routing


def remote_depot(random: RandomState, size: int) -> plane.Points:
    return np.vstack([(-0.5, -0.5), plane.uniform(random, size - 1)])


def along_roads(random: RandomState, size: int) -> plane.Points:
    ends = plane.uniform(random, 7) - 0.5
    places = ends[random.randint(7, size=size)] * random.random_sample((size, 1)) * 2
    return np.vstack([(0, 0), (places + random.normal(0, 0.02, (size, 2)))[1:]])


def validation() -> list[routing.Network]:
    return usual(RandomState(1_270_954_361))


def holdout() -> list[routing.Network]:
    random = RandomState(865_103_298)
    few_heavy = np.where(random.random_sample(100) < 0.15, 60, 0) + random.randint(1, 11, 100)
    return [
        draw(random, plane.uniform, 200, stops=15),
        draw(random, plane.clustered, 160, stops=25),
        draw(random, remote_depot, 90, stops=7),
        draw(random, along_roads, 110, stops=12),
        network("few_heavy", plane.uniform(random, 101), few_heavy.tolist(), stops=10),
    ]
