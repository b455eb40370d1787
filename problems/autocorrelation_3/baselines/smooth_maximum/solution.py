import numpy as np
from scipy.optimize import minimize


def solve(n: int, variant: str) -> np.ndarray:
    """L-BFGS on a smooth maximum that gets ever sharper."""
    signs = np.array([1] if variant == "signed" else [1, -1])

    def peak(f: np.ndarray, sharpness: float) -> tuple[float, np.ndarray]:
        scale = 2 * n / f.sum() ** 2
        g = scale * np.convolve(f, f)
        top = np.outer(signs, g).max()
        terms = np.exp(sharpness * (np.outer(signs, g) - top))
        weights = signs @ terms / terms.sum()
        gradient = 2 * (scale * np.correlate(weights, f) - weights @ g / f.sum())
        return top + np.log(terms.sum()) / sharpness, gradient

    f = np.random.default_rng(0).normal(1, 1, n)
    for sharpness in np.geomspace(10, 1e5, 9):
        options = {"maxiter": 1500, "gtol": 0}
        f = minimize(peak, f, (sharpness,), "L-BFGS-B", jac=True, options=options).x
    return f
