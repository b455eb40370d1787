import numpy as np


def layout(n: int, rng: np.random.Generator) -> np.ndarray:
    """The points of a tilted lattice that lie nearest the middle of the square."""
    steps = np.arange(-n, n + 1)
    along, across = np.meshgrid(steps, steps)
    tilt, gap = np.pi / 4 + rng.normal(0, 0.1), rng.uniform(0.8, 1.0)
    points = (along + across % 2 / 2 + rng.random() + 1j * gap * across) * np.exp(1j * tilt)
    centres = np.column_stack([points.real.ravel(), points.imag.ravel()])
    centres = centres[np.abs(centres).max(axis=1).argsort()[:n]]
    return 0.5 + 0.42 * centres / np.abs(centres).max()
