from itertools import combinations, product

import numpy as np

TRIES = 300


def solve(dimension: int) -> list[np.ndarray]:
    """Twice each axis, and all signs on sets of four axes of which no two share three."""
    rng = np.random.default_rng(0)
    axes = np.eye(dimension, dtype=int)
    quadruples = list(combinations(range(dimension), 4))

    def greedy_code() -> list[tuple[int, ...]]:
        code, used = [], set()
        for index in rng.permutation(len(quadruples)):
            if used.isdisjoint(triples := set(combinations(quadruples[index], 3))):
                code.append(quadruples[index])
                used |= triples
        return code

    code = max((greedy_code() for _ in range(TRIES)), key=len)
    signed = [signs @ axes[list(word)] for word in code for signs in product([-1, 1], repeat=4)]
    return [*(2 * axes), *(-2 * axes), *signed]
