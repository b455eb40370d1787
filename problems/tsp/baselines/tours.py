import numpy as np


def nearest_neighbour(distances: np.ndarray) -> list[int]:
    tour, left = [0], list(range(1, len(distances)))
    while left:
        tour.append(left.pop(distances[tour[-1], left].argmin()))
    return tour
