"""Checks and measures each set of routes itself, in whole units."""

from harness import Candidate, Invalid, Task
from harness.kit import answers, imports, routing, tsplib


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    networks = routing.load(task, tsplib.read_cvrp, ".vrp")
    imports.allow_only(candidate)
    lengths = []
    for each in networks:
        given = (each.distances, each.demands, each.capacity, each.fleet, each.points)
        routes = read(candidate.call("solution.py:solve", *given), len(each.demands))
        lengths.append(each.routes_length(routes))
        if each is networks[0]:
            each.draw(task, "routes.svg", [[0, *route] for route in routes])
    return routing.metrics(networks, lengths)


def read(answer: object, places: int) -> list[list[int]]:
    if not (isinstance(answer, list | tuple) or getattr(answer, "ndim", 0)) or len(answer) > places:
        raise Invalid("expected a list of routes, with no more routes than places")
    what = f"a route of fewer than {places} customers"
    return [answers.integers(route, [range(places)], what).tolist() for route in answer]
