from itertools import combinations_with_replacement

BASE = 7
DIGITS = 4
DIGIT_SUM = 3


def solve() -> list[int]:
    """The numbers of a few digits whose digits have a small sum."""
    places = [0, *(BASE**power for power in range(DIGITS))]
    return sorted({sum(each) for each in combinations_with_replacement(places, DIGIT_SUM)})
