"""Counts the vectors, after checking every pair in exact integers."""

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers, geometry


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    dimension = answers.param(task, "dimension", 1, 16)
    answer = candidate.call("solution.py:solve", **task.params)
    what = f"1 to 10000 rows of {dimension} integers"
    vectors = answers.integers(answer, (range(1, 10_001), dimension), what, bits=128)
    norms = (vectors * vectors).sum(axis=1)
    largest = norms.max()
    if norms.min() == 0:
        raise Invalid(f"vector {norms.argmin()} is zero")
    if 4 * largest < 2**63:  # No squared distance can overflow.
        vectors = vectors.astype(np.int64)
    for i in range(len(vectors) - 1):
        squares = geometry.squared_distances(vectors, i)
        if squares.min() < largest:
            raise Invalid(
                f"vectors {i} and {i + 1 + squares.argmin()} are too close: their squared "
                f"distance is {squares.min()}, and the largest squared norm is {largest}"
            )
    return {"score": len(vectors)}
