import numpy as np
from scipy.optimize import minimize


def solve(n: int) -> np.ndarray:
    """L-BFGS on a smooth maximum that gets ever sharper."""
    f = np.random.default_rng(0).uniform(0.5, 1.5, n)
    for sharpness in np.geomspace(10, 1e5, 9):
        bounds, options = [(0, None)] * n, {"maxiter": 1000, "gtol": 0}
        f = minimize(peak, f, (sharpness,), "L-BFGS-B", True, bounds=bounds, options=options).x
    return f


def peak(f: np.ndarray, sharpness: float) -> tuple[float, np.ndarray]:
    scale = 2 * len(f) / f.sum() ** 2
    g = scale * np.convolve(f, f)
    weights = np.exp(sharpness * (g - g.max()))
    gradient = 2 * (scale * np.correlate(weights, f) - weights @ g / f.sum()) / weights.sum()
    return g.max() + np.log(weights.sum()) / sharpness, gradient
