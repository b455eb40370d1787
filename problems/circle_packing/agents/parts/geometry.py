import numpy as np
from scipy.optimize import linprog


def distances(centres: np.ndarray) -> np.ndarray:
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    np.fill_diagonal(apart, np.inf)
    return apart


def clearance(points: np.ndarray) -> np.ndarray:
    return np.minimum(points, 1 - points).min(axis=1)


def fitted(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Rows of x, y, r, with each radius shrunk just enough to fit."""
    centres = centres.clip(0, 1)
    radii = radii.clip(0, clearance(centres))
    overlap = (radii[:, None] + radii - distances(centres)).max(axis=1).clip(0)
    radii = (radii - overlap / 2).clip(0)
    overlap = (radii[:, None] + radii - distances(centres)).max(axis=1).clip(0)
    return np.column_stack([centres, (radii - overlap).clip(0)])


def with_best_radii(centres: np.ndarray) -> np.ndarray:
    """For fixed centres, the largest sum of radii is a linear program."""
    centres = centres.clip(0, 1)
    n, apart, room = len(centres), distances(centres), clearance(centres)
    i, j = np.nonzero(np.triu(apart < room[:, None] + room))
    pairs = np.eye(n)[i] + np.eye(n)[j]
    bounds = [(0, each) for each in room]
    return fitted(centres, linprog(-np.ones(n), pairs, apart[i, j], bounds=bounds).x)


def total(circles: np.ndarray) -> float:
    return float(circles[:, 2].sum())
