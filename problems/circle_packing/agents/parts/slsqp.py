import numpy as np
from geometry import distances, fitted
from scipy.optimize import minimize


def refined(circles: np.ndarray) -> np.ndarray:
    """SLSQP on centres and radii, with exact Jacobians and only the pairs that are near."""
    n, radii = len(circles), circles[:, 2]
    i, j = np.nonzero(np.triu(distances(circles[:, :2]) - radii[:, None] - radii < 0.4 / n**0.5))
    sides = np.kron(np.eye(n), [[1, 0, -1], [0, 1, -1], [-1, 0, -1], [0, -1, -1]])
    offsets, gain = np.tile([0, 0, 1, 1], n), np.tile([0, 0, -1.0], n)

    def slack(flat: np.ndarray) -> np.ndarray:
        x, y, r = flat.reshape(n, 3).T
        return np.append(np.hypot(x[i] - x[j], y[i] - y[j]) - r[i] - r[j], sides @ flat + offsets)

    def jacobian(flat: np.ndarray) -> np.ndarray:
        centres = flat.reshape(n, 3)[:, :2]
        away = centres[i] - centres[j]
        away /= np.linalg.norm(away, axis=1, keepdims=True) + 1e-300
        pairs, row = np.zeros((len(i), n, 3)), np.arange(len(i))
        pairs[row, i, :2], pairs[row, j, :2] = away, -away
        pairs[row, i, 2] = pairs[row, j, 2] = -1
        return np.vstack([pairs.reshape(len(i), 3 * n), sides])

    found = minimize(
        lambda flat: (gain @ flat, gain),
        circles.ravel(),
        jac=True,
        method="SLSQP",
        constraints={"type": "ineq", "fun": slack, "jac": jacobian},
        options={"maxiter": 80, "ftol": 1e-13},
    ).x.reshape(n, 3)
    return fitted(found[:, :2], found[:, 2])
