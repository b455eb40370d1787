"""The instances that agents never see."""

import numpy as np
from generated import usual
from numpy.random import RandomState

from harness.kit import plane


def validation() -> list[tuple[str, plane.Points]]:
    return usual(RandomState(1_452_018_936))


def holdout() -> list[tuple[str, plane.Points]]:
    random = RandomState(608_741_553)
    square = np.indices((9, 9), float).reshape(2, -1).T
    triangular = square @ [[1, 0], [0.5, 0.75**0.5]]
    return [
        ("uniform", plane.uniform(random, 300)),
        ("clustered", plane.clustered(random, 200)),
        ("square_lattice", square + random.normal(0, 0.03, square.shape)),
        ("triangular_lattice", triangular + random.normal(0, 0.03, square.shape)),
        ("strip", plane.uniform(random, 120) * (30, 1)),
    ]
