"""Counts sums and differences exactly, a range of values at a time, so that memory stays small."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers
from harness.kit.exact import down

MAX_MEMBERS = 60_000
PAIRS_AT_ONCE = 1 << 20


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    answer = candidate.call("solution.py:solve", **task.params)
    what = f"2 to {MAX_MEMBERS} integers"
    given = answers.integers(answer, [range(2, MAX_MEMBERS + 1)], what, bits=60)
    members = np.unique(given.astype(np.int64))
    if len(members) < len(given):
        raise Invalid("a member is listed more than once")
    if members[0] != 0:
        raise Invalid(f"the smallest member must be 0, not {members[0]}")
    top = int(members[-1])
    sums = distinct_sums(members, members, np.arange(len(members)), 0, 2 * top + 1)
    differences = 2 * distinct_sums(-members, members, 0, 1, top + 1) + 1
    with localcontext(prec=50):
        score = 1 + (Decimal(differences) / sums).ln() / Decimal(2 * top + 1).ln()
    return {
        "score": down(Fraction(score)),
        "members": len(members),
        "sums": sums,
        "differences": differences,
    }


def distinct_sums(
    left: np.ndarray, right: np.ndarray, first: np.ndarray | int, low: int, high: int
) -> int:
    """How many values in [low, high) are some left[i] + right[j], with j from first[i] on."""
    starts, ends = (np.maximum(first, right.searchsorted(edge - left)) for edge in (low, high))
    counts = ends - starts
    pairs = counts.sum()
    if pairs == 0:
        return 0
    if pairs > PAIRS_AT_ONCE:
        middle = (low + high) // 2
        halves = (low, middle), (middle, high)
        return sum(distinct_sums(left, right, first, *half) for half in halves)
    partners = np.arange(pairs) + (ends - counts.cumsum()).repeat(counts)
    values = (left - low).repeat(counts) + right[partners]
    values = np.sort(values.astype(np.min_scalar_type(max(high - low, 2**31))))
    return 1 + int(np.count_nonzero(values[1:] != values[:-1]))
