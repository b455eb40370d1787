"""Judges one function of a project: by a scoring function, or by its speed."""

from __future__ import annotations

import math
import random
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

from harness.judge import loading
from harness.judge.candidate import Candidate
from harness.judge.task import Invalid
from harness.kit.timing import compare, equal


def trusted(target: str) -> Any:
    """A "file.py:function" of the frozen problem. Under seed/, as it was before any attempt."""
    path, _, name = target.rpartition(":")
    return getattr(loading.load(path), name)


def refuse_nonsense(answer: Any) -> None:
    """NaN passes every comparison, and nothing is often cheapest, so scoring code misses both."""
    parts = list(answer.values()) if isinstance(answer, dict) else answer
    parts = [answer, *parts] if isinstance(answer, tuple | dict) else [answer]
    collections = [each for each in map(_plain, parts) if isinstance(each, list | tuple | dict)]
    if collections and not any(collections[1:] or collections):
        raise Invalid("the answer is empty")
    if not all(math.isfinite(each) for each in _leaves(answer) if isinstance(each, float)):
        raise Invalid(f"the answer holds NaN or an infinity: {reprlib.repr(answer)}")


def speed_up(
    candidate: Candidate,
    target: str,
    arguments: Callable[[random.Random], tuple[Any, ...]],
    tolerance: float,
    seconds: float = 5,
) -> dict[str, float]:
    """Times it against the seed's on fresh arguments. Floats may differ by the relative tolerance.

    `answers_vary` is 0 if the seed gave one answer throughout, so that a constant would win.
    """
    distinct: list[Any] = []

    def check(given: Any, answer: Any, expected: Any) -> bool:
        if len(distinct) < 2 and not (distinct and equal(distinct[0], expected)):
            distinct.append(expected)
        return close(answer, expected, tolerance)

    timing = compare(candidate, target, arguments, check, seconds=seconds)
    return timing.metrics | {"answers_vary": len(distinct) > 1}


def close(answer: Any, expected: Any, tolerance: float) -> bool:
    """Callers will get this answer, so a list does not pass for a tuple, nor 1.0 for 1."""
    if hasattr(expected, "dtype") and expected.ndim:
        import numpy

        if type(answer) is not type(expected) or answer.shape != expected.shape:
            return False
        if answer.dtype != expected.dtype or expected.dtype.kind not in "fc":
            return answer.dtype == expected.dtype and equal(answer, expected)
        return bool(numpy.allclose(answer, expected, rtol=tolerance, atol=0, equal_nan=True))
    answer, expected = (
        each if getattr(each, "ndim", 0) else _plain(each) for each in (answer, expected)
    )
    if type(answer) is not type(expected):
        return False
    if isinstance(expected, dict):
        return answer.keys() == expected.keys() and all(
            close(answer[key], expected[key], tolerance) for key in expected
        )
    if isinstance(expected, list | tuple):
        return len(answer) == len(expected) and all(
            close(*pair, tolerance=tolerance) for pair in zip(answer, expected)
        )
    is_near = isinstance(expected, float) and math.isclose(answer, expected, rel_tol=tolerance)
    return is_near or equal(answer, expected)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "dtype") else value


def _leaves(value: Any) -> Iterator[Any]:
    value = _plain(value)
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value
