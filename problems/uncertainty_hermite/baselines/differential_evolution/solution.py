import numpy as np
from scipy.optimize import differential_evolution
from scipy.special import eval_hermite


def solve(terms: int) -> np.ndarray:
    """Differential evolution on each term's value at 0. Nearly real roots count as real."""
    at_zero = eval_hermite(4 * np.arange(terms + 1), 0)

    def last_root(values: np.ndarray) -> float:
        series = np.zeros(4 * terms + 1)
        series[::4] = np.append(values, -values.sum()) / at_zero
        roots = np.polynomial.hermite.hermroots(series)
        return roots.real[abs(roots.imag) < 1e-4].max(initial=0)

    found = differential_evolution(
        last_root, [(-1, 1)] * terms, maxiter=300, tol=1e-9, rng=0, polish=False
    )
    return found.x / at_zero[:-1]
