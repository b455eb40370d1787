from math import factorial

RATIO = 0.5
DECAY = 0.5


def solve(terms: int) -> list[float]:
    """At 0, the first term is 1, and the others are negative and fall geometrically."""
    at_zero = [1.0] + [-RATIO * DECAY**index for index in range(terms - 1)]
    return [value * factorial(2 * k) / factorial(4 * k) for k, value in enumerate(at_zero)]
