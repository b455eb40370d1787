import math

SHIFT_X = 0.5
SHIFT_Y = 0.3


def solve(n: int) -> list[tuple[float, float, float]]:
    """The cells of a shifted honeycomb that are nearest to the origin."""
    reach = range(-math.isqrt(n) - 1, math.isqrt(n) + 2)
    cells = [
        (1.5 * i + SHIFT_X, math.sqrt(3) * (j + i / 2) + SHIFT_Y) for i in reach for j in reach
    ]
    return [(x, y, 0.0) for x, y in sorted(cells, key=lambda cell: math.hypot(*cell))[:n]]
