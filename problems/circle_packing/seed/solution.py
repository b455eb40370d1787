import math


def solve(n: int) -> list[tuple[float, float, float]]:
    """Equal circles on the smallest square grid that holds them."""
    side = math.ceil(math.sqrt(n))
    radius = 0.5 / side
    return [((i % side + 0.5) / side, (i // side + 0.5) / side, radius) for i in range(n)]
