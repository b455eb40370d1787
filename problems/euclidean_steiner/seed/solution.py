from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

# Two edges get a junction if they meet at less than this, a share of the shorter one away.
WIDEST_DEGREES = 90.0
REACH = 0.2


def solve(points: np.ndarray) -> list[np.ndarray]:
    """A junction inside each sharp corner of the spanning tree."""
    tree = minimum_spanning_tree(cdist(points, points)).toarray()
    extra = []
    for corner, lengths in zip(points, tree + tree.T):
        for u, v in combinations(lengths.nonzero()[0], 2):
            one, other = (points[u] - corner) / lengths[u], (points[v] - corner) / lengths[v]
            if one @ other > np.cos(np.radians(WIDEST_DEGREES)):
                extra.append(corner + REACH * min(lengths[u], lengths[v]) * (one + other))
                break
    return extra
