import numpy as np
from scipy.optimize import minimize

STARTS = 12
CORNERS = np.exp(1j * np.pi / 3 * np.arange(6))
NORMALS = CORNERS * np.exp(1j * np.pi / 6)
APOTHEM = np.sqrt(3) / 2


def solve(n: int) -> np.ndarray:
    """The best of several random starts, each refined by SLSQP. The last variable is the side."""
    rng = np.random.default_rng(0)

    def slack(flat: np.ndarray) -> np.ndarray:
        rows = flat[:-1].reshape(n, 3)
        return np.append(room(rows) - 1, flat[-1] - sides(rows))

    def refined() -> np.ndarray:
        start = np.append(rng.uniform(-1, 1, (n, 3)) * (np.sqrt(n), np.sqrt(n), 1), n)
        constraints = {"type": "ineq", "fun": slack}
        flat = minimize(lambda flat: flat[-1], start, method="SLSQP", constraints=constraints).x
        rows = flat[:-1].reshape(n, 3)
        rows[:, :2] /= room(rows).min(initial=1)
        return rows

    return min((refined() for _ in range(STARTS)), key=lambda rows: sides(rows).max())


def room(rows: np.ndarray) -> np.ndarray:
    """For each pair, their distance over the least that keeps them disjoint."""
    centres, turns = rows[:, 0] + 1j * rows[:, 1], np.exp(1j * rows[:, 2])
    apart = (((centres - centres[:, None]) / turns[:, None])[..., None] / NORMALS).real.max(axis=2)
    ratio = apart / (APOTHEM + ((turns / turns[:, None])[..., None] * NORMALS).real.max(axis=2))
    return np.maximum(ratio, ratio.T)[np.triu_indices(len(rows), 1)]


def sides(rows: np.ndarray) -> np.ndarray:
    """For each corner, the side of the container that it needs."""
    corners = (rows[:, :1] + 1j * rows[:, 1:2]) + np.exp(1j * rows[:, 2:]) * CORNERS
    return (corners[..., None] / NORMALS).real.max(axis=2) / APOTHEM
