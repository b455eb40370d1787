def solve(durations: list[int], machines: int) -> list[int]:
    return [job % machines for job in range(len(durations))]
