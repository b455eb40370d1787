import numpy as np
from tours import nearest_neighbour


def solve(distances: np.ndarray, points: np.ndarray | None) -> np.ndarray:
    """From nearest neighbour's tour, reverses stretches until none shortens it."""
    tour, improved = np.array([*nearest_neighbour(distances), 0]), True
    while improved:
        improved = False
        for i in range(len(tour) - 3):
            a, b, c, d = tour[i], tour[i + 1], tour[i + 2 : -1], tour[i + 3 :]
            gains = distances[a, b] + distances[c, d] - distances[a, c] - distances[b, d]
            if gains.max() > 0:
                end = i + 3 + gains.argmax()
                tour[i + 1 : end], improved = tour[i + 1 : end][::-1].copy(), True
    return tour[:-1]
