"""The instances that agents never see. After a change, run benchmarks/references.py."""

import numpy as np
from generated import draw, usual
from numpy.random import RandomState

from harness.kit import plane, routing


def drill_holes(random: RandomState, size: int) -> plane.Points:
    return np.column_stack(np.divmod(random.permutation(30 * 30)[:size], 30)) / 30


def rings(random: RandomState, size: int) -> plane.Points:
    radius = random.randint(1, 5, size) / 8 + random.normal(0, 0.01, size)
    angle = random.uniform(0, 2 * np.pi, size)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def city_blocks(random: RandomState, size: int) -> plane.Points:
    return plane.uniform(random, size)


def validation() -> list[routing.Network]:
    return usual(RandomState(318_664_027))


def holdout() -> list[routing.Network]:
    random = RandomState(2_041_587_719)
    return [
        draw(random, plane.uniform, 500),
        draw(random, plane.clustered, 400),
        draw(random, drill_holes, 250),
        draw(random, rings, 150),
        draw(random, city_blocks, 160, "MAN_2D"),
    ]
