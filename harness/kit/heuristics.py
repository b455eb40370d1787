"""What the evaluators of heuristics share: following a priority rule, and pooling results."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from harness.kit import answers


class Result(NamedTuple):
    group: str
    cost: float
    reference: float = 1


def first_choice(priorities: object, count: int, noun: str) -> int:
    """The place of the highest priority; the earliest, among equals."""
    # This runs once an item, so the usual answer is spared the slower, general check.
    is_usual = isinstance(priorities, np.ndarray) and priorities.dtype.kind in "fi"
    if not (is_usual and np.shape(priorities) == (count,) and np.isfinite(priorities).all()):  # type: ignore[call-overload]
        priorities = answers.array(priorities, [count], f"{count} priorities, one for each {noun}")
    return int(np.asarray(priorities).argmax())


def excess(results: Sequence[Result]) -> float:
    """Pooled: the total cost over the total reference, in percent."""
    reference = sum(each.reference for each in results)
    return 100 * (sum(each.cost for each in results) - reference) / reference


def mean(results: Sequence[Result]) -> float:
    return sum(each.cost for each in results) / len(results)


def metrics(
    name: str, results: Sequence[Result], pool: Callable[[Sequence[Result]], float] = excess
) -> dict[str, float]:
    """The ranking metric over all results, and over each group's."""
    groups = defaultdict(list)
    for result in results:
        groups[f"group/{result.group}"].append(result)
    return {name: pool(results)} | {group: pool(members) for group, members in groups.items()}


def colour(number: int) -> str:
    """Steps of the golden angle keep neighbouring numbers apart."""
    return f"hsl({(205 + 137 * number) % 360},60%,60%)"
