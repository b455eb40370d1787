import numpy as np

# Above 0, outlying cities are visited sooner, so that they are not left for the end.
REMOTENESS = 0.0


def solve(distances: np.ndarray, points: np.ndarray | None) -> list[int]:
    """Nearest neighbour from city 0, as long as the weight is 0."""
    bias, tour = -REMOTENESS * distances.mean(axis=0), [0]
    while len(tour) < len(distances):
        bias[tour[-1]] = np.inf
        tour.append(int((distances[tour[-1]] + bias).argmin()))
    return tour
