import numpy as np
from forces import relaxed
from geometry import total, with_best_radii
from moves import mutated


def niche(circles: np.ndarray) -> tuple[int, int]:
    radii = circles[:, 2] / circles[:, 2].mean()
    return int(5 * radii.max()), int(5 * radii.min())


def search(starts: list, rng: np.random.Generator, rounds: int, step: float) -> np.ndarray:
    """MAP-Elites: the best packing for each size of largest and smallest circle."""
    elites = {niche(each): each for each in sorted(starts, key=total)}
    for _ in range(rounds):
        parent = list(elites.values())[rng.integers(len(elites))]
        child = with_best_radii(relaxed(mutated(parent, rng, step))[:, :2])
        elites[niche(child)] = max(elites.get(niche(child), child), child, key=total)
    return max(elites.values(), key=total)
