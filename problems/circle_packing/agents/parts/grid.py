import numpy as np


def layout(n: int, rng: np.random.Generator) -> np.ndarray:
    """A square grid, with the circles that are left over in its gaps."""
    side = int(np.sqrt(n))
    cells = [((i + 0.5) / side, (j + 0.5) / side) for i in range(side) for j in range(side)]
    gaps = [(i / side, j / side) for i in range(1, side) for j in range(1, side)]
    spare = [*rng.permutation(gaps), *rng.random((n, 2))]
    return np.array([*cells, *spare][:n]) + rng.normal(0, 0.1 / side, (n, 2))
