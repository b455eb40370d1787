from itertools import count

import numpy as np

# What a vertex's uncoloured neighbours add to its urgency, beside the colours around it.
DEGREE = 1.0


def solve(n: int, edges: np.ndarray) -> list[int]:
    """DSATUR, as long as the weight only breaks ties."""
    neighbours: list[list[int]] = [[] for _ in range(n)]
    for u, v in edges.tolist():
        neighbours[u].append(v)
        neighbours[v].append(u)
    around: list[set[int]] = [set() for _ in range(n)]
    degree, colours, left = list(map(len, neighbours)), [0] * n, list(range(n))
    while left:
        vertex = max(left, key=lambda each: n * len(around[each]) + DEGREE * degree[each])
        left.remove(vertex)
        colours[vertex] = next(colour for colour in count() if colour not in around[vertex])
        for neighbour in neighbours[vertex]:
            around[neighbour].add(colours[vertex])
            degree[neighbour] -= 1
    return colours
