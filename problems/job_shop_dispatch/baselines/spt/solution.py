def priority(operations: list[dict[str, int]], now: int) -> list[int]:
    return [-each["duration"] for each in operations]
