import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist

STARTS = 8


def solve(n: int) -> np.ndarray:
    """The best of several random starts, each refined by SLSQP. The last variable is the width."""
    rng = np.random.default_rng(0)
    i, j = np.triu_indices(n, 1)

    def slack(flat: np.ndarray) -> np.ndarray:
        rows, width = flat[:-1].reshape(n, 3), flat[-1]
        x, y, r = rows.T
        walls = [x - r, y - r, width - x - r, 2 - width - y - r]
        return np.concatenate([pdist(rows[:, :2]) - r[i] - r[j], *walls])

    def refined() -> np.ndarray:
        flat = minimize(
            lambda flat: -flat[2::3].sum(),
            np.append(rng.random((n, 3)) * (1, 1, 0.01), 1),
            method="SLSQP",
            bounds=[(0, 2)] * (3 * n + 1),
            constraints={"type": "ineq", "fun": slack},
        ).x
        flat[2::3] = (flat[2::3] + min(0, slack(flat).min())).clip(0)
        return flat[:-1].reshape(n, 3)

    return max((refined() for _ in range(STARTS)), key=lambda rows: rows[:, 2].sum())
