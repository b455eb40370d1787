import numpy as np
from scipy.optimize import minimize

STARTS = 3


def solve(n: int) -> np.ndarray:
    """The best of a few random starts, each refined by SLSQP. The last variable is the overlap."""
    rng = np.random.default_rng(0)
    constraints = [
        {"type": "ineq", "fun": lambda flat: flat[-1] - overlaps(flat[:-1])},
        {"type": "eq", "fun": lambda flat: flat[:-1].mean() - 0.5},
    ]

    def refined() -> np.ndarray:
        flat = minimize(
            lambda flat: flat[-1],
            np.append(rng.random(n), n),
            method="SLSQP",
            bounds=[(0, 1)] * n + [(0, n)],
            constraints=constraints,
            options={"maxiter": 150},
        ).x
        h = flat[:-1].clip(0, 1)
        heavier = max(h, 1 - h, key=np.sum)
        return heavier / (2 * heavier.mean())

    return min((refined() for _ in range(STARTS)), key=lambda h: overlaps(h).max())


def overlaps(h: np.ndarray) -> np.ndarray:
    return np.correlate(h, 1 - h, "full")
