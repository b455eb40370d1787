def priority(operations: list[dict[str, int]], now: int) -> list[int]:
    return [-each["ready_at"] for each in operations]
