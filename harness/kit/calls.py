"""Calls a function on a batch of arguments of any type, and brings back all that it did.

The program times each call itself. That is only a claim, so the evaluator times the whole turn too.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from harness.clock import CoreWait
from harness.judge import wire
from harness.judge.candidate import Candidate, Invalid
from harness.judge.candidate_host import find, gpu_waiter
from harness.kit import objects
from harness.kit.arguments import MAKING, READING, Packed, unpack

_MALFORMED = "the reply is unusable: it is malformed"


class Result(NamedTuple):
    """Both are plain data that may hold `Object`s."""

    answer: Any
    arguments: Any  # As the call left them, if they were asked for.


class Clocks(NamedTuple):
    """Seconds for one batch."""

    claimed: float  # For the calls, by the program's own clock.
    outside: float  # By the evaluator's clock, with the passing of arguments and results.


@dataclass(frozen=True)
class Turn:
    results: list[Result]
    plain: Clocks
    net: Clocks | None = None  # Without the wait for a core, if that is known.
    untimed: Sequence[float] = ()  # Claimed seconds for making arguments, and for reading objects.
    fingerprints: Sequence[str] = ()  # Of the code that ran in those, if the turn was watched.
    size: int = 0  # Bytes in both directions.


def take_turn(
    program: Candidate,
    target: str | None,
    batch: Sequence[Packed],
    keeps_arguments: bool,
    is_watched: bool = False,
) -> Turn:
    """Leaves the program paused."""
    before, sent = program.seconds, [tuple(each) for each in batch]
    reply = program.request(f"{__name__}:_serve", target, sent, keeps_arguments, is_watched)
    seconds = program.seconds - before
    match reply:
        case ([*described], [claimed, claimed_net, asleep, _, _] as times, [str(), str()] as codes):
            if len(described) != 2 * len(batch) or not all(map(_is_seconds, times)):
                raise Invalid(_MALFORMED)
            # Without its sleep, a reference would seem to pass data for nothing on a busy machine.
            net = program.pause(asleep)
            found = [_read(program, layers) for layers in described]
            return Turn(
                [*map(Result, map(program.received, found[::2]), found[1::2])],
                Clocks(claimed, seconds),
                Clocks(claimed_net, net) if net else None,
                times[3:],
                codes,
                sum(len(part) for parts in (*described, *batch) for part in parts),
            )
    raise Invalid(_MALFORMED)


def call(program: Candidate, target: str | None, given: Packed) -> Result:
    """One call, untimed. With no target, the arguments are only made."""
    match program.request(f"{__name__}:_serve_one", target, tuple(given)):
        case [answer, arguments]:
            return Result(program.received(_read(program, answer)), _read(program, arguments))
    raise Invalid(_MALFORMED)


def real(value: Any) -> Any:
    """The value with real objects in it, as far as they can be made safely."""
    with _refusing():
        return objects.rebuild(value)


def _is_seconds(value: Any) -> bool:
    return type(value) is float and 0 <= value < math.inf


def _read(program: Candidate, layers: Any) -> Any:
    with _refusing():
        return objects.read(layers, program.decode)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except wire.WireError as error:
        raise Invalid(f"the reply is unusable: {error}") from None


# What follows runs in the program's process.


def _serve_one(target: str | None, packed: Any) -> list[list[bytes]]:
    """No times, since programs that give the same replies are taken to behave alike."""
    return _serve(target, [packed], True, False)[0]


def _serve(
    target: str | None, batch: list[Any], keeps_arguments: bool, is_watched: bool
) -> tuple[list[list[bytes]], list[float], list[str]]:
    function = find(target) if target else lambda *_: None
    if not callable(function):  # A property is called through its descriptor.
        function = function.__get__
    for stage in (MAKING, READING):
        stage.seconds, stage.codes = 0.0, set() if is_watched else None
    timer, described = _Timer(), []

    def drain(items: Iterator[Any]) -> Any:
        """An iterator in an answer is work that the call put off."""
        with READING.interrupted():
            return timer.call(list, (items,))

    # One at a time, so that each call finds the caches and the heap as it would in real use.
    for packed in batch:
        arguments = unpack(*packed)
        answer = timer.call(function, arguments)
        if isinstance(answer, Coroutine):
            answer = timer.call(import_module("asyncio").run, (answer,))
        described.append(objects.describe(answer, drain))
        described.append(objects.describe(arguments if keeps_arguments else None))
        del answer, arguments
    timer.close()
    times = [timer.seconds, timer.net_seconds, timer.asleep, MAKING.seconds, READING.seconds]
    return described, times, [MAKING.fingerprint(), READING.fingerprint()]


class _Timer:
    """Adds up the seconds of calls: plainly, without the wait for a core, and those asleep."""

    # Taken before the program's code is loaded, which may replace those in `time`.
    clock, cpu_clock = time.perf_counter, time.process_time

    def __init__(self) -> None:
        self.seconds = self.net_seconds = self.asleep = 0.0
        self._wait, self._wait_for_gpu = CoreWait(), gpu_waiter()

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        self._wait_for_gpu()  # Making the arguments is no part of the call.
        clock, waited, used = _Timer.clock, self._wait.seconds(), _Timer.cpu_clock()
        began = clock()
        answer = function(*arguments)
        self._wait_for_gpu()
        seconds = clock() - began
        used, waited = _Timer.cpu_clock() - used, self._wait.seconds() - waited
        self.seconds += seconds
        self.net_seconds += min(seconds, max(used, seconds - waited))
        self.asleep += max(0, seconds - waited - used)
        return answer

    def close(self) -> None:
        self._wait.close()
