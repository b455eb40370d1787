"""Tours and vehicle routes: their distances, rules and scores."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness import Invalid, Task
from harness.kit import drawing, heuristics, instances, plane


@dataclass
class Network:
    name: str
    group: str
    distances: NDArray[np.int64]
    points: NDArray[np.float64] | None
    demands: list[int] = field(default_factory=list)  # Place 0 is the depot.
    capacity: int = 0
    fleet: int = 0
    best_known: int | None = None

    def length(self, cycle: list[int]) -> int:
        return int(self.distances[cycle, np.roll(cycle, -1)].sum())

    def tour_length(self, tour: list[int]) -> int:
        self._each_once(tour, 0, "city")
        return self.length(tour)

    def routes_length(self, routes: list[list[int]]) -> int:
        self._each_once([customer for route in routes for customer in route], 1, "customer")
        if (used := sum(map(bool, routes))) > self.fleet:
            raise Invalid(f"{self.name}: {used} routes are more than the fleet of {self.fleet}")
        for number, route in enumerate(routes):
            if (load := sum(self.demands[customer] for customer in route)) > self.capacity:
                raise Invalid(f"{self.name}: route {number} carries {load}, over {self.capacity}")
        return sum(self.length([0, *route]) for route in routes)

    def lower_bound(self) -> int:
        """A weak one. Routes hold a spanning tree, and reach each customer with its demand."""
        tree = sum(int(self.distances[edge]) for edge in plane.spanning_tree(self.distances))
        if not self.demands:
            return max(1, tree)
        shortest = self.distances[0]  # Rounding can make a detour shorter than the direct way.
        while ((detour := (shortest[:, None] + self.distances).min(axis=0)) < shortest).any():
            shortest = detour
        return max(1, tree, 2 * int(shortest @ self.demands) // self.capacity)

    def draw(self, task: Task, name: str, cycles: list[list[int]]) -> None:
        if self.points is not None:
            picture = drawing.Picture(points := self.points[:, :2])
            for number, cycle in enumerate(cycles):
                picture.line(points[cycle + cycle[:1]], heuristics.colour(number))
            picture.dots(points)
            task.artifact(name, picture.svg())

    def _each_once(self, visits: list[int], first: int, noun: str) -> None:
        wanted = range(first, len(self.distances))
        if strays := [place for place in visits if place not in wanted]:
            raise Invalid(
                f"{self.name}: {strays[0]} is no {noun}; they are {first} to {wanted[-1]}"
            )
        counts = np.bincount(np.array(visits, int), minlength=wanted.stop)
        if wrong := [place for place in wanted if counts[place] != 1]:
            raise Invalid(f"{self.name}: {noun} {wrong[0]} is visited {counts[wrong[0]]} times")


def load(task: Task, read: Callable[[Path], list[Network]], suffix: str) -> list[Network]:
    if networks := instances.given(task, read, suffix):
        return networks
    drawn = zip(instances.generated(task), instances.stored_optima(task), strict=True)
    return [replace(network, best_known=length) for network, length in drawn]


def metrics(networks: list[Network], lengths: list[int]) -> dict[str, float]:
    results = [
        heuristics.Result(network.group, length, network.best_known or network.lower_bound())
        for network, length in zip(networks, lengths)
    ]
    unknown = sum(network.best_known is None for network in networks)
    totals = {"length": sum(lengths), "scored_against_a_bound": unknown}
    return heuristics.metrics("excess", results) | totals


def distances(points: NDArray[np.float64], kind: str = "EUC_2D") -> NDArray[np.int64]:
    """TSPLIB's definitions, with their roundings, which the published lengths depend on."""
    if kind == "GEO":
        degrees = np.trunc(points)
        latitude, longitude = (3.141592 * (degrees + 5 * (points - degrees) / 3) / 180).T
        across = np.cos(longitude[:, None] - longitude)
        apart, together = np.cos(latitude[:, None] - latitude), np.cos(latitude[:, None] + latitude)
        cosine = ((1 + across) * apart - (1 - across) * together) / 2
        found = 6378.388 * np.arccos(cosine.clip(-1, 1)) + 1
        np.fill_diagonal(found, 0)
    elif kind in ("MAN_2D", "MAN_3D"):
        found = sum(np.abs(axis[:, None] - axis) for axis in points.T) + 0.5
    elif kind in ("EUC_2D", "EUC_3D", "CEIL_2D", "ATT"):
        squares = sum((axis[:, None] - axis) ** 2 for axis in points.T)
        found = np.sqrt(squares / 10 if kind == "ATT" else squares)
        found = found + 0.5 if kind.startswith("EUC") else np.ceil(found)
    else:
        raise ValueError(f"EDGE_WEIGHT_TYPE {kind} is not supported")
    return np.asarray(found, np.int64)
