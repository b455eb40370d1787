import numpy as np
from tours import nearest_neighbour


def solve(distances: np.ndarray, points: np.ndarray | None) -> list[int]:
    return nearest_neighbour(distances)
