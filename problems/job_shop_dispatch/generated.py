"""The training shops. Each job visits every machine, in a random order, for 1 to 99 units."""

from collections.abc import Callable

from numpy.random import RandomState

from harness.kit.job_shop import Jobs

Family = Callable[[RandomState, int, int], list[tuple[int, int]]]


def uniform(random: RandomState, job: int, machines: int) -> list[tuple[int, int]]:
    order, durations = random.permutation(machines), random.randint(1, 100, machines)
    return list(zip(order.tolist(), durations.tolist()))


def draw(
    random: RandomState, family: Family, jobs: int, machines: int, count: int
) -> list[tuple[str, Jobs]]:
    group = f"{family.__name__}_{jobs}x{machines}"
    return [(group, [family(random, job, machines) for job in range(jobs)]) for _ in range(count)]


def usual(random: RandomState) -> list[tuple[str, Jobs]]:
    sizes = [(10, 5), (12, 6), (10, 10), (15, 8)]
    return [shop for size in sizes for shop in draw(random, uniform, *size, count=10)]


def train() -> list[tuple[str, Jobs]]:
    return usual(RandomState(1))
