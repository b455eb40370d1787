"""The training instances."""

from collections.abc import Callable

from numpy.random import RandomState

from harness.kit import plane, routing


def draw(
    random: RandomState, layout: Callable[..., plane.Points], size: int, kind: str = "EUC_2D"
) -> routing.Network:
    points, group = (10_000 * layout(random, size)).round(), layout.__name__
    return routing.Network(f"{group}_{size}", group, routing.distances(points, kind), points)


def usual(random: RandomState) -> list[routing.Network]:
    layouts = (plane.uniform, plane.clustered)
    return [draw(random, layout, size) for layout in layouts for size in (100, 200, 300)]


def train() -> list[routing.Network]:
    return usual(RandomState(1))
