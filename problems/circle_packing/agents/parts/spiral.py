import numpy as np


def layout(n: int, rng: np.random.Generator) -> np.ndarray:
    """A sunflower spiral, stretched toward the corners."""
    angle = np.arange(n) * np.pi * (3 - np.sqrt(5)) + rng.uniform(0, 2 * np.pi)
    rays = np.column_stack([np.cos(angle), np.sin(angle)])
    rays /= np.abs(rays).max(axis=1, keepdims=True)
    return 0.5 + 0.45 * np.sqrt((np.arange(n)[:, None] + rng.random()) / n) * rays
