import numpy as np

INNER_SHARE = 0.25
INNER_RADIUS = 0.4
TWIST = 0.1


def solve(n: int) -> np.ndarray:
    """A regular polygon, with a smaller one inside it."""
    inner = min(round(n * abs(INNER_SHARE)), n - 3)
    points = np.append(ring(n - inner), INNER_RADIUS * np.exp(1j * TWIST) * ring(inner))
    return np.column_stack([points.real, points.imag])


def ring(count: int) -> np.ndarray:
    return np.exp(1j * np.linspace(0, 2 * np.pi, count, endpoint=False))
