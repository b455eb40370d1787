import numpy as np

BULGE = 0.03
LOBES = 3
BUNCHING = 0.05


def solve(n: int) -> np.ndarray:
    """Points around a circle that bulges a little, at slightly uneven steps."""
    even = np.linspace(0, 2 * np.pi, n, endpoint=False)
    angle = even + BUNCHING * np.sin(LOBES * even)
    radius = 1 + BULGE * np.cos(LOBES * even)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
