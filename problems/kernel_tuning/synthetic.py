"""Synthetic tuning spaces. They imitate the shape of real ones, and describe no real device."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

VALUES = {
    "block_size_x": [8, 16, 32, 64, 128, 256],
    "block_size_y": [1, 2, 4, 8, 16],
    "tile_size_x": [1, 2, 3, 4, 6, 8],
    "tile_size_y": [1, 2, 3, 4, 6, 8],
    "vector_width": [1, 2, 4],
    "unroll": [1, 2, 4, 8],
    "use_shared_memory": [0, 1],
}
GRID = np.array(list(product(*(range(len(each)) for each in VALUES.values()))))


class Space(NamedTuple):
    name: str
    values: dict[str, list]
    times: dict[tuple[int, ...], float]  # By positions in the values. Infinite for a failure.


def synthetic_space(name: str, rng: np.random.Generator) -> Space:
    columns = [np.take(options, GRID[:, j]) for j, options in enumerate(VALUES.values())]
    x, y, tile_x, tile_y, vector, unroll, shared = columns
    threads, work = x * y, tile_x * tile_y
    allowed = (threads >= 32) & (threads <= 1024) & (tile_x % vector == 0)
    allowed &= shared * threads * work <= rng.choice([4096, 8192, 12288])

    # A bowl around a random place, roughened by an effect for each pair of settings.
    places = GRID / GRID.max(axis=0) - rng.random(len(VALUES))
    cost = places**2 @ rng.uniform(0.1, 1.2, len(VALUES))
    for i, j in combinations(range(len(VALUES)), 2):
        cost += rng.normal(0, rng.exponential(0.04), (6, 6))[GRID[:, i], GRID[:, j]]
    registers = 16 + work * rng.uniform(1, 4) + unroll * rng.uniform(1, 6)
    occupancy = (65536 // (registers * threads) * threads / 1024).clip(0, 1)
    cost += rng.uniform(0.3, 1) * (1 - occupancy) + rng.normal(0, 0.02, len(GRID))
    fails = (occupancy == 0) | (rng.random(len(GRID)) < 0.02)
    times = np.where(fails, np.inf, np.exp(cost + rng.uniform(-2, 3)))
    return Space(name, VALUES, dict(zip(map(tuple, GRID[allowed].tolist()), times[allowed])))
