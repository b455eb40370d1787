def solve(n: int) -> list[tuple[float, float]]:
    return [(i / (n - 1), i % 2) for i in range(n)]
