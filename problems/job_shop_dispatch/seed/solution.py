DURATION = 0.0
OPERATIONS_REMAINING = 0.0
WAITING = 0.0
NEXT_MACHINE_WORK = 0.0
NEXT_MACHINE_BACKLOG = 0.0


def priority(operations: list[dict[str, int]], now: int) -> list[float]:
    """Most work remaining, as long as the other weights are 0."""
    typical = sum(each["duration"] for each in operations) / len(operations)
    return [
        each["work_remaining"]
        + DURATION * each["duration"]
        + OPERATIONS_REMAINING * each["operations_remaining"] * typical
        + WAITING * (now - each["ready_at"])
        + NEXT_MACHINE_WORK * each["next_machine_work"]
        + NEXT_MACHINE_BACKLOG * each["next_machine_backlog"]
        for each in operations
    ]
