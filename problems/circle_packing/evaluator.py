"""Scores a packing by its sum of radii, in exact arithmetic, so that slack gains nothing."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np

from harness import Candidate, Invalid, Task

ROUNDING = 1e-12
Circle = tuple[Fraction, Fraction, Fraction]


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    rows = read(candidate.call("solution.py:solve", **task.params), task.params["n"])
    residual, place = worst_residual(rows)
    if residual >= ROUNDING:
        raise Invalid(f"{place} by {residual:.3g}; only rounding under {ROUNDING:g} is repaired")
    circles = repair(rows)
    total = sum(r for _, _, r in circles)
    score = float(total) if float(total) <= total else math.nextafter(float(total), 0)
    task.artifact("packing.svg", draw(rows))
    return {"score": score, "worst_residual": residual}


def read(answer: object, n: int) -> np.ndarray:
    try:
        rows = np.asarray(answer)
    except ValueError:
        raise Invalid("every row must be x, y, r") from None
    if rows.shape != (n, 3) or rows.dtype.kind not in "fiu":
        raise Invalid(f"expected {n} rows of three numbers, got {rows.dtype} of shape {rows.shape}")
    rows = rows.astype(float)
    if not np.isfinite(rows).all():
        raise Invalid("every number must be finite")
    if (rows[:, 2] < 0).any():
        raise Invalid(f"circle {rows[:, 2].argmin()} has a negative radius")
    return rows


def worst_residual(rows: np.ndarray) -> tuple[float, str]:
    x, y, r = rows.T
    overhang = r - np.min([x, y, 1 - x, 1 - y], axis=0)
    overlap = r[:, None] + r - np.hypot(x[:, None] - x, y[:, None] - y)
    np.fill_diagonal(overlap, -np.inf)
    i, j = np.unravel_index(overlap.argmax(), overlap.shape)
    residual, place = max(
        (overhang.max(), f"circle {overhang.argmax()} leaves the square"),
        (overlap.max(), f"circles {i} and {j} overlap"),
    )
    return max(0.0, float(residual)), place


def repair(rows: np.ndarray) -> list[Circle]:
    """Shrinks all radii alike, by the least power of two that makes the packing exactly valid."""
    exact = [(Fraction(x), Fraction(y), Fraction(r)) for x, y, r in rows.clip(0, 1).tolist()]
    for cut in (Fraction(0), *(Fraction(1, 2**bits) for bits in range(56, 37, -1))):
        circles = [(x, y, max(r - cut, Fraction(0))) for x, y, r in exact]
        if is_valid(circles):
            return circles
    raise Invalid("the packing is not valid in exact arithmetic")


def is_valid(circles: list[Circle]) -> bool:
    # Over one denominator the check is on integers, which is many times quicker.
    side = math.lcm(*(value.denominator for circle in circles for value in circle))
    scaled = [[int(value * side) for value in circle] for circle in circles]
    return all(r <= min(x, y, side - x, side - y) for x, y, r in scaled) and all(
        (x - u) ** 2 + (y - v) ** 2 >= (r + s) ** 2
        for (x, y, r), (u, v, s) in combinations(scaled, 2)
    )


def draw(rows: np.ndarray) -> str:
    largest = rows[:, 2].max() or 1
    shapes = "".join(
        f'<circle cx="{x:.5f}" cy="{1 - y:.5f}" r="{r:.5f}" '
        f'fill="hsl(205,65%,{95 - 55 * r / largest:.0f}%)"/>'
        for x, y, r in rows
    )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-0.01 -0.01 1.02 1.02" width="360" '
        'height="360" stroke="#17324d" stroke-width="0.003">'
        f'<rect width="1" height="1" fill="white"/>{shapes}</svg>\n'
    )
