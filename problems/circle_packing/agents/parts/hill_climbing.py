import numpy as np
from geometry import total, with_best_radii


def search(starts: list, rng: np.random.Generator, rounds: int, step: float) -> np.ndarray:
    """Nudges one centre at a time, and keeps what gains."""
    best = max(starts, key=total)
    for _ in range(rounds):
        centres = best[:, :2].copy()
        centres[rng.integers(len(best))] += rng.normal(0, step / len(best), 2)
        best = max(best, with_best_radii(centres), key=total)
    return best
