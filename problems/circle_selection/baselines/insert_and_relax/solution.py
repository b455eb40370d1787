import numpy as np
from scipy.optimize import minimize

TRIES = 10
MARGIN = 1e-5


def solve(radii: list[float], container_radius: float) -> np.ndarray:
    """The largest circle first. It stays if all can be pushed apart to make room for it."""
    rng = np.random.default_rng(0)
    shares = np.array(radii) / container_radius
    chosen, centres = [], np.zeros((0, 2))
    for index in np.argsort(-shares):
        r = shares[[*chosen, index]] + MARGIN
        for _ in range(TRIES):
            start = np.append(centres, rng.uniform(-0.7, 0.7, 2))
            options = {"ftol": 1e-16, "gtol": 1e-10, "maxiter": 300}
            found = minimize(energy, start, (r,), "L-BFGS-B", jac=True, options=options)
            if found.fun < MARGIN**2:
                chosen, centres = [*chosen, index], found.x.reshape(-1, 2)
                break
    return np.column_stack([chosen, centres * container_radius])


def energy(flat: np.ndarray, r: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum of squared overlaps and overhangs, and its gradient."""
    z = flat.view(complex)
    away = z[:, None] - z
    overlap = (r[:, None] + r - abs(away)).clip(0)
    np.fill_diagonal(overlap, 0)
    overhang = (abs(z) + r - 1).clip(0)
    gradient = 2 * (overhang * np.sign(z) - (overlap * np.sign(away)).sum(axis=1))
    return (overlap**2).sum() / 2 + overhang @ overhang, gradient.view(float)
