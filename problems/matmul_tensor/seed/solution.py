from itertools import product

import numpy as np


def solve(n: int, m: int, p: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The schoolbook method: one multiplication for each i, j, k."""
    u, v, w = (np.zeros((rows, n * m * p)) for rows in (n * m, m * p, p * n))
    for t, (i, j, k) in enumerate(product(range(n), range(m), range(p))):
        u[i * m + j, t] = v[j * p + k, t] = w[k * n + i, t] = 1
    return u, v, w
