from itertools import combinations_with_replacement

import numpy as np

DIGITS = 6
DIGIT_SUM = 5


def solve() -> np.ndarray:
    """Sums of a few place values. Each new place value is the one that scores best so far."""
    places = [0, 1]
    for _ in range(DIGITS - 1):
        options = np.unique(np.linspace(places[-1] + 1, (DIGIT_SUM + 2) * places[-1], 300).round())
        places.append(int(max(options, key=lambda each: score(members([*places, int(each)])))))
    return members(places)


def members(places: list[int]) -> np.ndarray:
    return np.unique([sum(each) for each in combinations_with_replacement(places, DIGIT_SUM)])


def score(u: np.ndarray) -> float:
    sums = np.count_nonzero(np.bincount((u[:, None] + u).ravel()))
    differences = np.count_nonzero(np.bincount((u[:, None] - u + u[-1]).ravel()))
    return np.log(differences / sums) / np.log(2 * u[-1] + 1)
