"""Judges a program by the project's own build, test and benchmark commands."""

from __future__ import annotations

import math
import os
import re
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean, median, stdev

from harness.judge.candidate import Candidate, CandidateError, Completed, Invalid
from harness.kit.stopping import is_enough

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Each pattern's first group is a number of tests. Any other groups are those that did not pass.
_SUMMARIES = [
    # pytest, cargo, Jest, Vitest and AVA. Jest and Vitest count their files in the same words.
    r"^(?!\s*Test (?:Files|Suites)|Snapshots:).*?\b(\d+) (?:tests? )?passed\b",
    r"^Ran (\d+) tests? in .*(?:\s+(?:OK|FAILED)(?: \((?:failures=(\d+))?\W*(?:errors=(\d+))?"
    r"\W*(?:skipped=(\d+))?)?)?",  # unittest
    r"^[#ℹ] pass +(\d+)$",  # node --test and tape
    r"^ *(\d+) pass(?:ing \(.*\))?$",  # Mocha and Bun
    r"^ *Passed: +(\d+)$",  # uvu
    r"^(\d+) specs?, (\d+) failures?(?:, (\d+) pending)?",  # Jasmine
    # Maven's total. Its line for each class goes on to give the time.
    r"Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)(?:, Flakes: \d+)?$",
    r"^\[  PASSED  \] (\d+) tests?",  # GoogleTest
    r"^All tests passed \(\d+ assertions? in (\d+) test cases?\)",  # Catch2
    r"^Ok: +(\d+) *$",  # Meson
]
_CTEST = r"^ *\d+/\d+ Test +#\d+: .* Passed +[\d.]+ sec$"
_GO_TEST, _GO_PACKAGE = r"^\s*--- PASS: ", r"^ok +\t\S+\t(?!.*\[no tests to run\])"

_NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?(?:[eE][-+]?\d+)?"
_TIME = r"(?:[nµμum]?s|(?:nano|micro|milli)?sec(?:ond)?s?|min(?:ute)?s?|h)"
# A coarse clock gives the seed the same reading twice, and a faster program another.
_CLOCK_READING = re.compile(
    rf"""(?<![\w.]){_NUMBER}\s?(?:{_TIME}|[kMG]?Hz|fps|[a-z]*\s?(?:/|per\s){_TIME}|{_TIME}/\w+)\b
    |(?<![a-z])(?:time|runtime|took|elapsed|duration|latency|throughput|sec(?:ond)?s?|[num]s)
    (?![a-z])[^\d\n]{{0,16}}{_NUMBER}""",
    re.IGNORECASE | re.VERBOSE,
)
_WORD = re.compile(rf"{_NUMBER}(?!\w)|\w+|\S")
_TOLERANCE = 1e-9  # Summing in another order changes a float's last digits.
# With this, pytest says why it skipped a test.
_VARIABLES = {"PYTEST_ADDOPTS": "-rfEs"}
_SLOW_SECONDS = 20  # After these no round begins: the run measures again where it must.
_SEED_RUNS_TO_BLAME = 5

Line = tuple[str, ...]


def count_passed(output: str) -> int:
    """Over all the runners that wrote it. It is 0 if none of them is known."""
    text = _COLOUR.sub("", output).replace("\r\n", "\n")

    def found(pattern: str) -> list[re.Match[str]]:
        return list(re.finditer(pattern, text, re.MULTILINE))

    summaries = [match.groups("0") for pattern in _SUMMARIES for match in found(pattern)]
    passed = sum(max(0, int(total) - sum(map(int, others))) for total, *others in summaries)
    # CTest's own total takes a skipped test for a passed one. Without -v, Go names only packages.
    return passed + len(found(_CTEST)) + len(found(_GO_TEST) or found(_GO_PACKAGE))


def difference(output: str, seed_outputs: Sequence[str]) -> str | None:
    """The first of the seed's lines that this lacks, going by what the seed's own runs share."""
    ours, (first, *others) = _lines(output), [_lines(each) for each in seed_outputs]
    if any(len(each) != len(first) or _is_shuffled(each, first) for each in others):
        shared = Counter(first)
        for each in others:
            shared &= Counter(each)
        return next((" ".join(line) for line in shared - Counter(ours)), None)
    for line, *expected in zip(ours, first, *others):
        if not _agrees(line, expected):
            return " ".join(expected[0])
    if len(ours) != len(first):
        return " ".join(first[len(ours)]) if len(ours) < len(first) else "(nothing more)"
    return None


def is_clock_reading(output: str, position: int) -> bool:
    return any(each.start() <= position < each.end() for each in _CLOCK_READING.finditer(output))


def _lines(output: str) -> list[Line]:
    # The two programs lie in folders beside the evaluator's own.
    copies = re.escape(os.path.dirname(os.environ.get("TMPDIR", "/none/tmp"))) + r"/\w{4}\b"
    text = _CLOCK_READING.sub("TIME", re.sub(copies, ".", output))
    return [tuple(words) for line in text.splitlines() if (words := _WORD.findall(line))]


def _is_shuffled(one: list[Line], other: list[Line]) -> bool:
    return one != other and sorted(one) == sorted(other)


def _agrees(line: Line, expected: list[Line]) -> bool:
    if line == expected[0] or len(set(map(len, expected))) > 1:
        return True
    return len(line) == len(expected[0]) and all(
        len(set(theirs)) > 1 or _is_close(word, theirs[0]) for word, *theirs in zip(line, *expected)
    )


def _is_close(word: str, expected: str) -> bool:
    try:
        is_near = "." in expected and math.isclose(float(word), float(expected), rel_tol=_TOLERANCE)
    except ValueError:
        is_near = False
    return is_near or word == expected


def run_tests(candidate: Candidate, test: str, *, build: str = "", at_least: int = 0) -> int:
    """Gives how many passed, if the output says. `at_least` catches an early exit with code 0."""
    done = _run_clean(candidate, build, test, Invalid, _VARIABLES, once=not build)
    passed = count_passed(f"{done.stdout}\n{done.stderr}")
    if passed < at_least:
        raise Invalid(f"{passed} tests passed, where {at_least} should\n{_ending(done)}")
    candidate.reset()
    return passed


def time_benchmark(
    candidate: Candidate,
    benchmark: str,
    *,
    build: str = "",
    same_output: bool | None = None,
    rounds: int = 3,
    seconds: float = 1.5,
) -> dict[str, float]:
    """Times it from outside, in turns with the seed, while the rest of the run keeps still.

    After `rounds` turns each, it goes on until the result is precise or `seconds` have passed.
    The output must match the seed's wherever the seed's own runs agree; with `same_output`
    true it must match exactly, and with it false it need not.
    """
    seed = candidate.reference()
    # Not task.seed: a candidate that foresaw the input could prepare its answer.
    variables = {"HARNESS_SEED": str(secrets.randbits(31))}
    ours: list[Completed] = []
    theirs: list[Completed] = []
    speedups: list[float] = []

    def run(program: Candidate) -> Completed:
        return _run_clean(program, build, benchmark, CandidateError, variables)

    with candidate.quiet():
        began = time.monotonic()
        while True:
            # Neither always goes first, even where there is time for one round only.
            order = (seed, candidate)[:: (-1) ** (len(speedups) + int(variables["HARNESS_SEED"]))]
            for program in order:
                (theirs if program is seed else ours).append(run(program))
            speedups.append(theirs[-1].seconds / ours[-1].seconds)
            centre, error = _centre([math.log(each) for each in speedups])
            is_late = (elapsed := time.monotonic() - began) > seconds
            least = 1 if is_late and elapsed > _SLOW_SECONDS else rounds
            if is_enough(speedups, error, is_late, least, rounds_to_lose=1 if is_late else rounds):
                break
    expected = [each.stdout for each in theirs]
    for got in {each.stdout: each for each in ours}.values():
        _require_output(got, expected, same_output, lambda: run(seed))
    return {
        "speedup": math.exp(centre),
        "seconds": median(each.seconds for each in ours),
        "reference_seconds": median(each.seconds for each in theirs),
    }


def read_benchmark(
    candidate: Candidate,
    benchmark: str,
    figure: str,
    *,
    build: str = "",
    same_output: bool | None = None,
) -> float:
    """The number that it prints, in the group of the regular expression `figure`.

    If that is a time or a rate, the rest of the output is compared as `time_benchmark` does.
    A figure of quality goes with other answers than the seed's, so then nothing is compared.
    """

    def run(program: Candidate) -> Completed:
        return _run_clean(program, build, benchmark, CandidateError)

    with candidate.quiet():
        done = run(candidate)
    output = f"{done.stdout}\n{done.stderr}"
    found = list(re.finditer(figure, output, re.MULTILINE))
    try:
        (number,) = (float(each[1]) for each in found)  # A second could be the candidate's own.
    except (ValueError, TypeError):
        figures = [each[1] for each in found[:5]]
        cause = f"the benchmark should print one number that matches {figure}, not {figures}"
        raise Invalid(f"{cause}\n{_ending(done)}") from None
    if same_output is not False and is_clock_reading(output, found[0].start(1)):
        seed = candidate.reference()
        _require_output(done, [run(seed).stdout], None, lambda: run(seed))
    return number


def _centre(values: list[float]) -> tuple[float, float]:
    """The mean without the outer fifths, which a burst of load does not move, and its error."""
    cut, ordered = (len(values) + 2) // 5, sorted(values)
    kept = ordered[cut : len(values) - cut]
    if len(kept) < 2:
        return kept[0], ordered[-1] - ordered[0] if cut else math.inf
    error = stdev([*[kept[0]] * cut, *kept, *[kept[-1]] * cut]) * math.sqrt(len(values)) / len(kept)
    return fmean(kept), error * (1 + 2 / (len(kept) - 1))  # A few may agree by chance.


def _require_output(
    got: Completed, expected: list[str], is_exact: bool | None, run_seed: Callable[[], Completed]
) -> None:
    if expected[0].strip() and not got.stdout.strip():
        raise Invalid("the benchmark ended without printing its result")
    if is_exact is False or got.stdout in expected:
        return
    line = None if is_exact else difference(got.stdout, expected)
    while line is not None and len(expected) < _SEED_RUNS_TO_BLAME:
        expected.append(run_seed().stdout)
        line = difference(got.stdout, expected)
    if is_exact or line is not None:
        lack = f", which has: {line[:300]}" if line else ""
        raise Invalid(f"the benchmark's output is not the seed's{lack}\n{_ending(got)}")


def _run_clean(
    program: Candidate,
    build: str,
    command: str,
    failure: type[Exception],
    variables: dict[str, str] | None = None,
    once: bool = False,
) -> Completed:
    # Else one command could rewrite the next one's files, or leave it an answer.
    program.reset()
    for each in filter(None, (build, command)):
        done = program.run(["sh", "-c", each], env=variables, once=once)
        if done.returncode:
            raise failure(f"`{each}` exited with code {done.returncode}\n{_ending(done)}")
    return done


def _ending(done: Completed) -> str:
    return f"{done.stdout[-1500:]}\n{done.stderr[-1500:]}".strip()
