"""Measures each tour itself, in whole units."""

from harness import Candidate, Task
from harness.kit import answers, imports, routing, tsplib


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    networks = routing.load(task, tsplib.read_tsp, ".tsp")
    imports.allow_only(candidate)
    lengths = []
    for network in networks:
        size = len(network.distances)
        answer = candidate.call("solution.py:solve", network.distances, network.points)
        tour = answers.integers(answer, [size], f"the {size} cities of {network.name}").tolist()
        lengths.append(network.tour_length(tour))
        if network is networks[0]:
            network.draw(task, "tour.svg", [tour])
    return routing.metrics(networks, lengths)
