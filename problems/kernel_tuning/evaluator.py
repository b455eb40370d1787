"""Replays recorded run times, and counts the measurements."""

import gzip
import json
import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from synthetic import Space, synthetic_space

from harness import Candidate, Task
from harness.kit import answers, blackbox, instances

FAILED = 1e20  # What older caches record in place of an error's name.
MAX_BYTES = 1 << 30


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    rng = blackbox.secret_generator(task)
    recorded = instances.given(task, read, ".json", ".gz")
    spaces = recorded or [
        synthetic_space(f"synthetic {index:02}", rng)
        for index in range(answers.param(task, "spaces", 1, 1000))
    ]
    functions = [replayed(spaces[index]) for index in rng.permutation(len(spaces))]
    return blackbox.score(candidate, task, functions) | {"synthetic": int(not recorded)}


def replayed(space: Space) -> blackbox.Function:
    optimum = min(space.times.values())
    return blackbox.Function(
        space.name,
        lambda row: space.times.get(tuple(row.tolist()), math.inf),
        len(space.values),
        # Sorted, since a cache's own order is that of the search that wrote it.
        (space.values, np.array(sorted(space.times))),
        lambda best: optimum / best,
    )


def read(path: Path) -> Iterator[Space]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"it cannot be unpacked ({error})") from None
    if len(content) > MAX_BYTES:
        raise ValueError("it holds more than 1 GB")
    cache = parsed(content.decode("utf-8-sig"))
    try:
        values = {name: list(cache["tune_params"][name]) for name in cache["tune_params_keys"]}
        times = {
            tuple(position(name, options, entry) for name, options in values.items()): time(entry)
            for entry in cache["cache"].values()
        }
    except KeyError as error:
        raise ValueError(f"it is no Kernel Tuner cache: the key {error} is missing") from None
    except (TypeError, AttributeError):
        raise ValueError("it is no Kernel Tuner cache") from None
    if not values or min(times.values(), default=math.inf) == math.inf:
        raise ValueError("it has no configuration with a run time")
    yield Space(path.name, values, times)


def parsed(text: str) -> dict:
    try:
        return json.loads(text)
    except ValueError as error:
        with suppress(ValueError):  # A tuning run that was cut short leaves its cache open.
            return json.loads(text.rstrip().removesuffix(",") + "}}")
        raise ValueError(f"it is not JSON ({error})") from None


def position(name: str, options: list, entry: dict) -> int:
    if entry[name] not in options:
        raise ValueError(f"{name} is {entry[name]!r} in an entry, which tune_params does not list")
    return options.index(entry[name])


def time(entry: dict) -> float:
    value = entry.get("time")
    return value if type(value) in (int, float) and 0 < value < FAILED else math.inf
