def priority(operations: list[dict[str, int]], now: int) -> list[int]:
    return [each["operations_remaining"] for each in operations]
