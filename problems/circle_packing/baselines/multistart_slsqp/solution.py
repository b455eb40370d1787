import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist

STARTS = 8


def solve(n: int) -> np.ndarray:
    """The best of several random starts, each refined by SLSQP."""
    rng = np.random.default_rng(0)
    i, j = np.triu_indices(n, 1)

    def slack(flat: np.ndarray) -> np.ndarray:
        rows = flat.reshape(n, 3)
        x, y, r = rows.T
        return np.concatenate(
            [pdist(rows[:, :2]) - r[i] - r[j], x - r, y - r, 1 - x - r, 1 - y - r]
        )

    def refined() -> np.ndarray:
        flat = minimize(
            lambda flat: -flat[2::3].sum(),
            (rng.random((n, 3)) * (1, 1, 0.01)).ravel(),
            method="SLSQP",
            bounds=[(0, 1)] * (3 * n),
            constraints={"type": "ineq", "fun": slack},
        ).x
        flat[2::3] = (flat[2::3] + min(0, slack(flat).min())).clip(0)
        return flat.reshape(n, 3)

    return max((refined() for _ in range(STARTS)), key=lambda rows: rows[:, 2].sum())
