import numpy as np
from forces import relaxed
from geometry import total
from moves import mutated
from slsqp import refined


def search(starts: list, rng: np.random.Generator, rounds: int, step: float) -> np.ndarray:
    """Hops between SLSQP's local optima, and now and then downhill."""
    best = here = max(map(refined, starts), key=total)
    for _ in range(rounds):
        there = refined(relaxed(mutated(here, rng, step)))
        if total(there) > total(here) - rng.exponential(0.003):
            here = there
        best = max(best, there, key=total)
    return best
