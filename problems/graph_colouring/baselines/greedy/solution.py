from itertools import count

import numpy as np


def solve(n: int, edges: np.ndarray) -> list[int]:
    """Each vertex in turn takes the first colour that no earlier neighbour has."""
    earlier: list[list[int]] = [[] for _ in range(n)]
    for u, v in edges.tolist():
        earlier[max(u, v)].append(min(u, v))
    colours: list[int] = []
    for neighbours in earlier:
        taken = {colours[each] for each in neighbours}
        colours.append(next(colour for colour in count() if colour not in taken))
    return colours
