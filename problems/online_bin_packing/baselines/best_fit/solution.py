import numpy as np


def priority(item: int, remaining: np.ndarray) -> np.ndarray:
    return item - remaining
