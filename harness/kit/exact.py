"""Arithmetic without rounding, and the one rounding at the end, which never favours a score."""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from harness import Invalid
from harness.kit.answers import Floats, Integers

# A broken constraint counts as rounding below this, and is repaired before the score is taken.
ROUNDING = 1e-12
PI_BELOW = Fraction(314159265358979323846264338327950288, 10**35)


def down(value: Fraction) -> float:
    """The largest float that is not above the value."""
    if abs(value) > sys.float_info.max:
        raise Invalid("the score is too large for a float")
    nearest = float(value)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)


def up(value: Fraction) -> float:
    return 0.0 - down(-value)


def whole(values: Floats) -> tuple[Integers, int]:
    """The same numbers over one denominator. Integers are many times quicker than fractions."""
    ratios = [each.as_integer_ratio() for each in values.ravel().tolist()]
    unit = max((denominator for _, denominator in ratios), default=1)
    numerators = [numerator * (unit // denominator) for numerator, denominator in ratios]
    return np.array(numerators, dtype=object).reshape(values.shape), unit


def only_rounding(error: float, fault: str) -> None:
    if not error < ROUNDING:
        raise Invalid(f"{fault} by {error:.3g}; only rounding under {ROUNDING:g} is repaired")


def convolve(one: Sequence[int], other: Sequence[int]) -> list[int]:
    """As one product of two long integers, whose digits are the terms."""
    bound = (1 + sum(map(abs, one))) * (1 + max(map(abs, other)))
    width = bound.bit_length() // 8 + 1
    bias = 1 << (8 * width - 1)  # Keeps every digit positive, so that none borrows.

    def digits(values: Sequence[int]) -> int:
        joined = b"".join((each + bias).to_bytes(width, "little") for each in values)
        return int.from_bytes(joined, "little")

    def packed(values: Sequence[int]) -> int:
        return digits(values) - digits([0] * len(values))

    count = len(one) + len(other) - 1
    data = (packed(one) * packed(other) + digits([0] * count)).to_bytes(count * width, "little")
    starts = range(0, len(data), width)
    return [int.from_bytes(data[at : at + width], "little") - bias for at in starts]
