"""The training instances."""

from collections.abc import Callable

from numpy.random import RandomState

from harness.kit import plane, routing


def network(group: str, points: plane.Points, demands: list[int], stops: int) -> routing.Network:
    """The first point is the depot. A full vehicle serves about `stops` customers."""
    points, size = (1000 * points).round(), len(demands)
    capacity = max(*demands, stops * sum(demands) // size)
    fleet = 2 + 11 * sum(demands) // (10 * capacity)
    distances = routing.distances(points)
    return routing.Network(
        f"{group}_{size}", group, distances, points, [0, *demands], capacity, fleet
    )


def draw(
    random: RandomState, layout: Callable[..., plane.Points], size: int, stops: int
) -> routing.Network:
    demands = random.randint(1, 31, size).tolist()
    return network(layout.__name__, layout(random, size + 1), demands, stops)


def usual(random: RandomState) -> list[routing.Network]:
    layouts, sizes = (plane.uniform, plane.clustered), [(50, 8), (80, 12), (120, 10)]
    return [draw(random, layout, *size) for layout in layouts for size in sizes]


def train() -> list[routing.Network]:
    return usual(RandomState(1))
