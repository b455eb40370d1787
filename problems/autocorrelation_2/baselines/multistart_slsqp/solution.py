import numpy as np
from scipy.optimize import minimize

STARTS = 10


def solve(n: int) -> np.ndarray:
    """The best of several random starts, each refined by SLSQP with f*f held under 1."""
    rng = np.random.default_rng(0)

    def refined() -> np.ndarray:
        return minimize(
            lambda f: -ratio(np.convolve(f, f)),
            rng.random(n) / np.sqrt(n),
            method="SLSQP",
            bounds=[(0, 1)] * n,
            constraints={"type": "ineq", "fun": lambda f: 1 - np.convolve(f, f)},
            options={"maxiter": 200},
        ).x.clip(0)

    found = (refined() for _ in range(STARTS))
    return max(found, key=lambda f: ratio(g := np.convolve(f, f)) / g.max())


def ratio(g: np.ndarray) -> float:
    return (2 * g @ g + g[1:] @ g[:-1]) / 3 / g.sum()
