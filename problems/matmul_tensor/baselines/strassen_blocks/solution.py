from itertools import product

import numpy as np

# Strassen's seven products. The entries of a block are in the order 11, 12, 21, 22.
LEFT = [
    [1, 0, 0, 1],
    [0, 0, 1, 1],
    [1, 0, 0, 0],
    [0, 0, 0, 1],
    [1, 1, 0, 0],
    [-1, 0, 1, 0],
    [0, 1, 0, -1],
]
RIGHT = [
    [1, 0, 0, 1],
    [1, 0, 0, 0],
    [0, 1, 0, -1],
    [-1, 0, 1, 0],
    [0, 0, 0, 1],
    [1, 1, 0, 0],
    [0, 0, 1, 1],
]
OUT = [
    [1, 0, 0, 1],
    [0, 0, 1, -1],
    [0, 1, 0, 1],
    [1, 0, 1, 0],
    [-1, 1, 0, 0],
    [0, 0, 0, 1],
    [1, 0, 0, 0],
]


def solve(n: int, m: int, p: int) -> list[np.ndarray]:
    """Strassen's method on each whole 2×2×2 block, and the schoolbook's on what is left."""
    columns = []

    def add(i: int, j: int, k: int, blocks: np.ndarray) -> None:
        a, b, c, size = np.zeros((n, m)), np.zeros((m, p)), np.zeros((n, p)), blocks.shape[1]
        rows, inner, outer = (slice(start, start + size) for start in (i, j, k))
        a[rows, inner], b[inner, outer], c[rows, outer] = blocks
        columns.append((a.ravel(), b.ravel(), c.T.ravel()))

    for i, j, k in product(range(n), range(m), range(p)):
        if (i | 1) == n or (j | 1) == m or (k | 1) == p:
            add(i, j, k, np.ones((3, 1, 1)))
        elif i % 2 == j % 2 == k % 2 == 0:
            for blocks in zip(LEFT, RIGHT, OUT):
                add(i, j, k, np.reshape(blocks, (3, 2, 2)))
    return [np.array(factor).T for factor in zip(*columns)]
