"""Reads a candidate's answer as numbers of a known shape, and a problem's params."""

import math
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from harness import Invalid, Task
from harness.errors import UserError

Floats = NDArray[np.float64]
Integers = NDArray[np.object_]  # Python's own, which never overflow.
# Each axis has one length, a range of lengths, or (None) any length.
Shape = Sequence[int | range | None]


def array(answer: object, shape: Shape, what: str) -> Floats:
    """Finite floats. `what` completes "expected ...", as in "26 rows of x, y, r"."""
    numbers, lengths = _numbers(answer, shape, what)
    try:
        values = np.array([float(each) for each in numbers])
    except OverflowError:
        raise Invalid("every number must fit a 64-bit float") from None
    return values.reshape(lengths)


def integers(answer: object, shape: Shape, what: str, bits: int = 62) -> Integers:
    """Whole numbers under 2**bits in size. 3.0 counts as 3."""
    numbers, lengths = _numbers(answer, shape, what)
    values = [int(each) for each in numbers]
    for value, number in zip(values, numbers):
        if value.bit_length() > bits:
            raise Invalid(f"every number must be smaller than 2**{bits} in size")
        if value != number:
            raise Invalid(f"expected {what}, but {number} is not a whole number")
    return np.array(values, dtype=object).reshape(lengths)


def is_list(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def param(task: Task, name: str, low: int, high: int) -> int:
    """A whole param, within what the evaluator can check in good time."""
    value = task.params.get(name)
    if type(value) is not int or not low <= value <= high:
        raise bad_param(task, name, f"a whole number from {low} to {high}")
    return value


def bad_param(task: Task, name: str, wanted: str) -> UserError:
    cause = f"params.{name} cannot be {task.params.get(name)!r:.80}"
    return UserError("problem.yaml", cause, f"Set it to {wanted}")


def _numbers(answer: object, shape: Shape, what: str) -> tuple[list[Any], list[int]]:
    """One level at a time, so that an oversized answer is refused before it is copied."""
    items: list[Any] = [answer]
    lengths = []
    for allowed in shape:
        for item in items:
            if not is_list(item):
                raise Invalid(f"expected {what}, got {type(item).__name__} in place of a list")
        found = {len(item) for item in items} or {allowed if isinstance(allowed, int) else 0}
        if len(found) > 1:
            raise Invalid(f"expected {what}, got rows of unequal length")
        lengths.append(length := found.pop())
        if items and not _allows(allowed, length):
            raise Invalid(f"expected {what}, got {' rows of '.join(map(str, lengths))}")
        items = [each for item in items for each in item]
    for item in items:
        if type(item) is bool or not isinstance(item, int | float | np.integer | np.floating):
            raise Invalid(f"expected {what}, got {type(item).__name__} in place of a number")
        if type(item) is not int and not math.isfinite(item):
            raise Invalid("every number must be finite")
    return items, lengths


def _allows(allowed: int | range | None, length: int) -> bool:
    return length in allowed if isinstance(allowed, range) else allowed in (None, length)
