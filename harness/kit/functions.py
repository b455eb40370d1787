"""Judges one function of a project: by a scoring function, or by its speed."""

from __future__ import annotations

import math
import random
import reprlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from harness.judge.candidate import Candidate, Invalid
from harness.judge.candidate_host import find
from harness.kit import calls
from harness.kit.arguments import pack, unpack
from harness.kit.calls import Result
from harness.kit.objects import difference
from harness.kit.timing import compare_results

_PARTS = ("the answer", "after the call, arguments")


def trusted(target: str) -> Any:
    """A "file.py:function" of the frozen problem. Under seed/, as it was before any attempt."""
    return find(target)


def refuse_nonsense(answer: Any) -> None:
    """NaN passes every comparison, and nothing is often cheapest, so scoring code misses both."""
    parts = list(answer.values()) if isinstance(answer, dict) else answer
    parts = [answer, *parts] if isinstance(answer, tuple | dict) else [answer]
    collections = [each for each in map(_plain, parts) if isinstance(each, list | tuple | dict)]
    if collections and not any(collections[1:] or collections):
        raise Invalid("the answer is empty")
    if not all(math.isfinite(each) for each in _leaves(answer) if isinstance(each, float)):
        raise Invalid(f"the answer holds NaN or an infinity: {reprlib.repr(answer)}")


def answer_to(candidate: Candidate, target: str, given: tuple[Any, ...]) -> tuple[Any, Any]:
    """Its answer and the untouched arguments, as a scoring function of the seed's would get them.

    A function that returns None works in place, so its answer is its first argument.
    """
    packed = pack(given)
    untouched = unpack(*packed, folder="seed")
    answer, after = calls.call(candidate, target, packed)
    if answer is None and given and isinstance(after, tuple) and after:
        return calls.real(after[0]), untouched
    before = calls.call(candidate, None, packed).arguments
    if change := difference(after, before, 0, "after the call, arguments"):
        original = calls.call(_seed_of(candidate), target, packed)
        if not difference(original.arguments, before, 0, ""):
            raise Invalid(f"the original leaves its arguments as they were, but {change}")
    return calls.real(answer), untouched


def speed_up(
    candidate: Candidate,
    target: str,
    arguments: Callable[[random.Random], tuple[Any, ...]],
    tolerance: float,
    seconds: float = 5,
) -> dict[str, float]:
    """Times it against the seed's on fresh arguments, which it must leave as the seed's does.

    Floats may differ by the relative tolerance. `answers_vary` is 0 if the seed gave one answer
    throughout and changed no argument, so that a constant would win.
    """
    first: list[Any] = []
    varies = False

    def check(given: Any, result: Result, expected: Result) -> None:
        nonlocal varies
        for ours, theirs, name in zip(result, expected, _PARTS):
            if fault := difference(ours, theirs, tolerance, name):
                raise Invalid(fault)
        first[:] = first or [expected.answer]
        varies = varies or bool(difference(expected.answer, first[0], 0, ""))

    timing = compare_results(candidate, None, target, arguments, check, seconds=seconds)
    if not varies:
        seed, packed = _seed_of(candidate), pack(arguments(random.Random()))
        before, after = (calls.call(seed, each, packed).arguments for each in (None, target))
        varies = bool(difference(after, before, 0, ""))
    return timing.metrics | {"answers_vary": varies}


@cache
def _seed_of(candidate: Candidate) -> Candidate:
    return candidate.reference()


def _plain(value: Any) -> Any:
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    return value.tolist() if hasattr(value, "dtype") else value


def _leaves(value: Any) -> Iterator[Any]:
    value = _plain(value)
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value
