import numpy as np
from geometry import clearance


def mutated(circles: np.ndarray, rng: np.random.Generator, step: float) -> np.ndarray:
    """Shakes the packing, or moves one of its smaller circles into a hole."""
    n, circles = len(circles), circles.copy()
    if rng.random() < 0.4:
        circles[:, :2] += rng.normal(0, step / np.sqrt(n), (n, 2))
        return circles
    mover = circles[:, 2].argsort()[int(n * rng.random() ** 2)]
    spots = rng.random((30, 2))
    gaps = np.linalg.norm(spots[:, None] - circles[:, :2], axis=2) - circles[:, 2]
    circles[mover] = *spots[np.minimum(gaps.min(axis=1), clearance(spots)).argmax()], 0.1 / n
    return circles
