import numpy as np


def layout(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(0.05, 0.95, (n, 2))
