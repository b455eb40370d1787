"""Scores the rank of a decomposition, after rebuilding the tensor in exact integers."""

from itertools import product

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers

# With these, no sum of products overflows 64 bits.
MAX_RANK, MAX_ENTRY = 2048, 1000


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    n, m, p = (answers.param(task, name, 1, 8) for name in "nmp")
    answer = candidate.call("solution.py:solve", **task.params)
    if not answers.is_list(answer) or len(answer) != 3:
        raise Invalid("expected three factor matrices")
    shape = n * m, m * p, p * n
    u, v, w = map(doubled, answer, shape, "UVW")
    if not u.shape[1] == v.shape[1] == w.shape[1]:
        raise Invalid("U, V and W must have the same number of columns")
    wanted = np.zeros(shape, dtype=np.int64)
    for i, j, k in product(range(n), range(m), range(p)):
        wanted[i * m + j, j * p + k, k * n + i] = 1
    rebuilt = (u[:, None] * v) @ w.T
    if len(wrong := np.argwhere(rebuilt != 8 * wanted)):
        at = tuple(wrong[0].tolist())
        raise Invalid(
            f"{len(wrong)} entries of the tensor are wrong: "
            f"the one at {at} is {rebuilt[at] / 8:g}, not {wanted[at]}"
        )
    return {"score": u.shape[1]}


def doubled(factor: object, rows: int, name: str) -> np.ndarray:
    what = f"{name} as {rows} rows of 1 to {MAX_RANK} numbers"
    values = answers.array(factor, (rows, range(1, MAX_RANK + 1)), what)
    if abs(values).max() > MAX_ENTRY or (2 * values != (2 * values).round()).any():
        raise Invalid(
            f"every entry of {name} must be a multiple of 1/2, at most {MAX_ENTRY} in size"
        )
    return (2 * values).astype(np.int64)
