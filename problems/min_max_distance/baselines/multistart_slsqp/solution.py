import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist

STARTS = 40


def solve(n: int, dimension: int) -> np.ndarray:
    """The best of many random starts, each refined by SLSQP. The last variable is the score."""
    rng = np.random.default_rng(0)

    def squares(flat: np.ndarray) -> np.ndarray:
        return pdist(flat[:-1].reshape(n, dimension), "sqeuclidean")

    def slack(flat: np.ndarray) -> np.ndarray:
        return np.append(squares(flat) - 1, flat[-1] - squares(flat))

    def refined() -> np.ndarray:
        return minimize(
            lambda flat: flat[-1],
            np.append(rng.normal(size=n * dimension), n),
            method="SLSQP",
            constraints={"type": "ineq", "fun": slack},
            options={"ftol": 1e-12},
        ).x

    found = (refined() for _ in range(STARTS))
    best = max(found, key=lambda flat: squares(flat).min() / squares(flat).max())
    return best[:-1].reshape(n, dimension)
