import numpy as np
from forces import relaxed
from geometry import total, with_best_radii
from moves import mutated
from scipy.optimize import linear_sum_assignment


def crossed(one: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Matches each circle with its counterpart, and takes each side of a line from one parent."""
    _, match = linear_sum_assignment(np.linalg.norm(one[:, None] - other, axis=2))
    side = (one[:, :2] - rng.random(2)) @ rng.normal(size=2) > 0
    return np.where(side[:, None], one, other[match])


def search(starts: list, rng: np.random.Generator, rounds: int, step: float) -> np.ndarray:
    """An evolutionary algorithm, whose children are repaired by virtual forces."""
    population = list(starts)
    for _ in range(rounds):
        one, other = (population[each] for each in rng.permutation(len(population))[:2])
        child = crossed(one, other, rng) if rng.random() < 0.5 else one
        child = with_best_radii(relaxed(mutated(child, rng, step))[:, :2])
        if all(abs(total(child) - total(each)) > 1e-4 for each in population):
            population = sorted([*population, child], key=total)[1:]
    return max(population, key=total)
