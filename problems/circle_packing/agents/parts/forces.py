import numpy as np
from geometry import distances
from scipy.optimize import minimize


def relaxed(circles: np.ndarray) -> np.ndarray:
    """Virtual forces: pressure swells every circle, and overlaps push back like springs."""
    n = len(circles)

    def energy(flat: np.ndarray, pressure: float) -> tuple[float, np.ndarray]:
        rows = flat.reshape(n, 3)
        centres, radii = rows[:, :2], rows[:, 2:]
        apart = distances(centres) + 1e-12
        overlap = np.maximum(radii + radii.T - apart, 0)
        low, high = np.maximum(radii - centres, 0), np.maximum(radii + centres - 1, 0)
        push = overlap / apart
        on_centres = push @ centres - push.sum(axis=1)[:, None] * centres - low + high
        on_radii = overlap.sum(axis=1) + (low + high).sum(axis=1) - pressure
        springs = (overlap**2).sum() / 4 + (low**2 + high**2).sum() / 2
        return springs - pressure * radii.sum(), np.column_stack([on_centres, on_radii]).ravel()

    flat = circles.ravel()
    for pressure in (0.1 / n**0.5, 0.01 / n**0.5):
        options = {"maxiter": 60}
        flat = minimize(energy, flat, (pressure,), "L-BFGS-B", jac=True, options=options).x
    return flat.reshape(n, 3)
