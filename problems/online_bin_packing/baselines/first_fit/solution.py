import numpy as np


def priority(item: int, remaining: np.ndarray) -> np.ndarray:
    return -np.arange(len(remaining))
