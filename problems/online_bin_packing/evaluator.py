"""Hands over one item at a time, and keeps the bins itself."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from generated import Stream

from harness import Candidate, Task
from harness.kit import heuristics, imports, instances

MAX_ITEMS = 100_000


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    streams = instances.load(task, read, ".txt", "")
    imports.allow_only(candidate)
    results = [
        heuristics.Result(each.group, pack(candidate, each), -(-sum(each.items) // each.capacity))
        for each in streams
    ]
    return heuristics.metrics("excess", results) | {"bins": sum(each.cost for each in results)}


def pack(candidate: Candidate, stream: Stream) -> int:
    remaining, used = np.full(len(stream.items), stream.capacity), 0
    for item in stream.items:
        fitting = (remaining[: used + 1] >= item).nonzero()[0]
        priorities = candidate.call("solution.py:priority", item, remaining[fitting])
        chosen = int(fitting[heuristics.first_choice(priorities, len(fitting), "bin")])
        remaining[chosen] -= item
        used += chosen == used
    return used


def read(path: Path) -> Iterator[Stream]:
    """OR-Library: a count; then for each stream its name, `capacity length best`, and its items."""
    words = (word for row in instances.rows(path) for word in row)
    if (count := instances.whole(next(words, 0))) < 1:
        raise ValueError("its first line must be the number of instances")
    for _ in range(count):
        if len(header := list(islice(words, 4))) < 4:
            raise ValueError(f"it ends before the last of its {count} instances")
        name, length = header[0], instances.whole(header[2])
        if not 0 < length <= MAX_ITEMS:
            raise ValueError(f"{name} must have 1 to {MAX_ITEMS:,} items")
        capacity, *items = in_whole_units([header[1], *islice(words, length)])
        if len(items) < length:
            raise ValueError(f"{name} announces {length} items, and has {len(items)}")
        if min(items) <= 0 or max(items) > capacity:
            raise ValueError(f"{name} has an item that is not between 0 and the capacity")
        yield Stream(path.stem, capacity, items)
    if extra := next(words, None):
        raise ValueError(f"{extra} follows the last of its {count} instances")


def in_whole_units(words: list[str]) -> list[int]:
    """The triplet sets have tenths, whose sums floats would not keep exact."""
    numbers = np.array(words, float)
    for places in range(7):
        if (numbers.round(places) == numbers).all() and np.abs(numbers).max() < 1e9:
            return (numbers * 10**places).round().astype(int).tolist()
    raise ValueError("sizes must be under a billion, with at most 6 decimals")
