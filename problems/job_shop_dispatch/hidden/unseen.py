"""The shops that agents never see. After a change, run benchmarks/references.py."""

from generated import draw, uniform, usual
from numpy.random import RandomState

from harness.kit.job_shop import Jobs


def two_stage(random: RandomState, job: int, machines: int) -> list[tuple[int, int]]:
    """Every job passes the first half of the machines before the second."""
    return sorted(uniform(random, job, machines), key=lambda step: step[0] >= machines // 2)


def mixed_jobs(random: RandomState, job: int, machines: int) -> list[tuple[int, int]]:
    """One job in three takes three times as long."""
    scale = 1 if job % 3 else 3
    return [(machine, scale * time) for machine, time in uniform(random, job, machines)]


def narrow(random: RandomState, job: int, machines: int) -> list[tuple[int, int]]:
    """Durations of 50 to 99."""
    return [(machine, 50 + time // 2) for machine, time in uniform(random, job, machines)]


def validation() -> list[tuple[str, Jobs]]:
    return usual(RandomState(740_215_883))


def holdout() -> list[tuple[str, Jobs]]:
    random = RandomState(1_906_337_452)
    return [
        *draw(random, uniform, 12, 12, count=10),
        *draw(random, uniform, 30, 8, count=10),
        *draw(random, two_stage, 10, 8, count=10),
        *draw(random, mixed_jobs, 15, 10, count=10),
        *draw(random, narrow, 11, 9, count=10),
    ]
