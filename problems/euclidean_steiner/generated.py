"""The training instances: each is a group's name and its points."""

from numpy.random import RandomState

from harness.kit import plane


def usual(random: RandomState) -> list[tuple[str, plane.Points]]:
    layouts, sizes = (plane.uniform, plane.clustered), (20, 50, 100) * 2
    return [(layout.__name__, layout(random, size)) for layout in layouts for size in sizes]


def train() -> list[tuple[str, plane.Points]]:
    return usual(RandomState(1))
