import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

STARTS = 20


def solve(n: int) -> np.ndarray:
    """The best of several random starts, each relaxed under an ever harder repulsion."""
    rng = np.random.default_rng(0)

    def relaxed() -> tuple[float, np.ndarray]:
        flat = rng.normal(size=3 * n)
        for hardness in (1e2, 1e3, 1e4, 1e5):
            found = minimize(energy, flat, (hardness,), "L-BFGS-B", jac=True)
            flat = found.x
        return found.fun, flat.reshape(n, 3)

    return min((relaxed() for _ in range(STARTS)), key=lambda each: each[0])[1]


def energy(flat: np.ndarray, hardness: float) -> tuple[float, np.ndarray]:
    """A smooth maximum of the cosines, and its gradient."""
    lengths = np.linalg.norm(flat.reshape(-1, 3), axis=1, keepdims=True)
    points = flat.reshape(-1, 3) / lengths
    terms = hardness * points @ points.T
    np.fill_diagonal(terms, -np.inf)
    total = logsumexp(terms)
    pull = 2 * np.exp(terms - total) @ points
    pull -= points * (pull * points).sum(axis=1, keepdims=True)
    return total / hardness, (pull / lengths).ravel()
