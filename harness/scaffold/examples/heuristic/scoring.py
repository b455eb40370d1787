from harness import Invalid


def score(chosen: list[int], durations: list[int], machines: int) -> float:
    if len(chosen) != len(durations) or not all(each in range(machines) for each in chosen):
        raise Invalid(f"expected {len(durations)} machine numbers, from 0 to {machines - 1}")
    loads = [0] * machines
    for machine, duration in zip(chosen, durations):
        loads[int(machine)] += duration
    return max(loads) * machines / sum(durations)
