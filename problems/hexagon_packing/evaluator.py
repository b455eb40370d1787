"""Scores the side of the hexagon that holds a packing. Every rounding counts against it."""

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers
from harness.kit.drawing import Picture
from harness.kit.exact import only_rounding

CORNERS = np.exp(1j * np.pi / 3 * np.arange(6))
NORMALS = CORNERS * np.exp(1j * np.pi / 6)
APOTHEM = np.sqrt(3) / 2
# Sines are not rational. This is 256 roundings; each quantity below suffers under 50.
SAFETY = 1 + 2**-45


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    n = answers.param(task, "n", 1, 500)
    answer = candidate.call("solution.py:solve", **task.params)
    x, y, angle = answers.array(answer, (n, 3), f"{n} rows of x, y, angle").T
    if max(abs(x).max(), abs(y).max()) > 1e100:
        raise Invalid("a centre is farther than 1e100 from the origin")
    centres, turns = x + 1j * y, np.exp(1j * angle)
    spread, residual = separation(centres, turns)
    corners = spread * centres[:, None] + turns[:, None] * CORNERS
    side = (corners[..., None] * NORMALS.conj()).real.max() / APOTHEM * SAFETY
    picture = Picture(plane(side * CORNERS))
    picture.polygon(plane(side * CORNERS), "white")
    for each in corners:
        picture.polygon(plane(each))
    task.artifact("packing.svg", picture.svg())
    return {"score": side, "worst_residual": residual}


def separation(centres: np.ndarray, turns: np.ndarray) -> tuple[float, float]:
    """The factor on all centres that makes the hexagons surely disjoint, and the worst overlap."""
    # [i, j]: how far j's centre is along the best of i's edge normals, and how far it must be.
    apart = (((centres - centres[:, None]) / turns[:, None])[..., None] / NORMALS).real.max(axis=2)
    needed = APOTHEM + ((turns / turns[:, None])[..., None] * NORMALS).real.max(axis=2)
    np.fill_diagonal(apart, np.inf)
    overlap = np.minimum(needed - apart, (needed - apart).T)
    i, j = np.unravel_index(overlap.argmax(), overlap.shape)
    only_rounding(overlap[i, j], f"hexagons {i} and {j} overlap")
    factor = np.minimum(needed / apart, (needed / apart).T).max()
    return max(1.0, factor * SAFETY), max(0.0, overlap[i, j])


def plane(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])
