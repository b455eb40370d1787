"""Checks every edge, and counts the colours itself."""

from pathlib import Path

import numpy as np
from generated import Graph

from harness import Candidate, Invalid, Task
from harness.kit import answers, heuristics, imports, instances

MAX_VERTICES = 100_000


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    graphs = instances.load(task, read, ".col")
    imports.allow_only(candidate)
    results = [heuristics.Result(graph.name, count(candidate, graph)) for graph in graphs]
    return heuristics.metrics("colours", results, heuristics.mean)


def count(candidate: Candidate, graph: Graph) -> int:
    answer = candidate.call("solution.py:solve", graph.size, graph.edges)
    what = f"a colour for each of the {graph.size} vertices of {graph.name}"
    colours = answers.integers(answer, [graph.size], what).astype(int)
    for u, v in graph.edges[colours[graph.edges[:, 0]] == colours[graph.edges[:, 1]]]:
        raise Invalid(f"{graph.name}: the neighbours {u} and {v} both have colour {colours[u]}")
    return len(set(colours))


def read(path: Path) -> list[Graph]:
    """DIMACS. Some files list each edge both ways, or have loops, which are dropped."""
    size, announced, listed = 0, 0, []
    for kind, *words in instances.rows(path):
        if kind.lower() == "p" and len(words) == 3:
            size, announced = map(instances.whole, words[1:])
        elif kind.lower() == "e" and len(words) == 2:
            listed.append(sorted(map(instances.whole, words)))
        elif kind[0].lower() != "c":
            raise ValueError(f"the line {' '.join([kind, *words])[:60]!r} is not DIMACS")
    if not 0 < size <= MAX_VERTICES:
        raise ValueError(f"it needs a line 'p edge VERTICES EDGES', with 1 to {MAX_VERTICES:,}")
    edges = np.unique(np.array(listed, int).reshape(-1, 2), axis=0) - 1
    if announced not in (len(listed), len(edges), 2 * len(edges)):
        raise ValueError(f"it announces {announced} edges, and has {len(listed)}")
    if ((edges < 0) | (edges >= size)).any():
        raise ValueError(f"an edge has an end outside 1 to {size}")
    return [Graph(path.stem, size, edges[edges[:, 0] != edges[:, 1]])]
