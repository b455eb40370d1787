def solve(values: list[int]) -> int:
    return sum(earlier > later for at, later in enumerate(values) for earlier in values[:at])
