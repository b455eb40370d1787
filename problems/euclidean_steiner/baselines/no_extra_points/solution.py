import numpy as np


def solve(points: np.ndarray) -> list[np.ndarray]:
    return []
