"""Makes a problem of an algorithmic task of Frontier-CS."""

import math
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from harness.errors import Fault, UserError
from harness.files import write_files
from harness.kit.frontier import CHECKER, CLOCK_FACTOR, COMPILER, PROGRAM, TESTLIB, Case, Checker
from harness.model import File
from harness.problem.contents import STATEMENT
from harness.scaffold.writer import (
    Imported,
    new_problem,
    render,
    trying,
    write_manifest,
)

DESCRIPTION = "statement.txt"
_SECONDS = {"": 1, "s": 1, "ms": 0.001}
_MEGABYTES = {"": 2**-20, "k": 2**-10, "m": 1, "g": 1024}
_SPARE_SECONDS = 30


def import_task(source: Path, folder: Path, confined: bool) -> Imported:
    """The seed does nothing, since the suite has no starting programs."""
    source = source.resolve()
    if not shutil.which(COMPILER[0]):
        raise UserError(source, f"this machine lacks {COMPILER[0]}", "Install that first")
    is_interactive, checker, cases = _read_config(source)
    beside = source / TESTLIB
    testlib = beside if beside.is_file() else source.parent.parent / "judge/include" / TESTLIB
    data = (name for case in cases for name in (case.input, case.answer))
    hidden = {CHECKER: checker, TESTLIB: testlib}
    hidden |= {f"testdata/{name}": source / "testdata" / name for name in data}
    for path in hidden.values():
        if not path.is_file():
            remedy = "Name a task in a whole copy of the Frontier-CS repository"
            raise UserError(path, "the file is missing", remedy)
    # A case that the machine held up is run once more.
    seconds = math.ceil(2 * CLOCK_FACTOR * sum(case.seconds for case in cases)) + _SPARE_SECONDS
    build = f"{' '.join(COMPILER)} -o {PROGRAM} {PROGRAM}.cpp"
    sections: dict[str, dict[str, Any]] = {
        "objective": {"direction": "maximize"},
        "workspace": {"editable": [f"/{PROGRAM}.cpp"], "build": build},
        "limits": {"candidate_seconds": seconds, "build_seconds": 300, "output_mb": 64},
        "requires": {"programs": [COMPILER[0]]},
    }
    with new_problem(folder):
        for name, path in hidden.items():
            write_files(folder / "hidden", {name: File(path.read_bytes())})
        write_files(folder / "seed", {f"{PROGRAM}.cpp": File(b"int main() {}\n")})
        description = (source / DESCRIPTION).read_text("utf-8-sig", "replace")
        values = {"cases": cases, "is_interactive": is_interactive, "build": build}
        for name in ("evaluator.py", STATEMENT):
            render(folder, name, f"frontier/{name}", description=description, **values)
        write_manifest(folder, sections)
        try:
            Checker(folder / "hidden").compile(folder / "hidden")
        except Fault as error:
            raise UserError(checker, str(error), "Mend it") from None
        with trying(folder, confined) as judge:
            return Imported("frontier-cs", judge.score({}, "train", {}))


def _read_config(source: Path) -> tuple[bool, Path, list[Case]]:
    """Whether the task is interactive, its checker or interactor, and its cases."""
    path = source / "config.yaml"
    try:
        config = yaml.safe_load(path.read_text("utf-8-sig"))
        if (kind := config.get("type") or "default") not in ("default", "interactive"):
            raise ValueError(f"the type {kind} is neither default nor interactive")
        is_interactive = kind == "interactive"
        key, usual = ("interactor", "interactor.cc") if is_interactive else ("checker", "chk.cc")
        if not (cases := list(_cases(config, source / "testdata"))):
            raise ValueError("it lists no cases")
        return is_interactive, source / _inside(config.get(key) or usual), cases
    except (OSError, yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise UserError(path, f"it is no task of Frontier-CS: {cause}", "Mend it") from None


def _cases(config: dict[str, Any], data: Path) -> Iterator[Case]:
    def named(side: str, number: int, suffix: str) -> str:
        prefix = config.get(f"{side}_prefix") or ""
        return f"{prefix}{number}{config.get(f'{side}_suffix') or suffix}"

    first = 1
    for subtask in config["subtasks"]:
        numbers = range(first, first := first + subtask.get("n_cases", 0))
        numbered = (
            {"input": named("input", each, ".in"), "output": named("output", each, ".ans")}
            for each in numbers
        )
        for case in numbered if "n_cases" in subtask else subtask["cases"]:
            levels = (case, subtask, config)
            answer = re.sub(r"\.out$", ".ans", output := _inside(case["output"]))
            yield Case(
                _inside(case["input"]),
                answer if (data / answer).is_file() else output,
                _limit(levels, "time", "1s", _SECONDS),
                math.ceil(_limit(levels, "memory", "256m", _MEGABYTES)),
            )


def _limit(
    levels: tuple[dict[str, Any], ...], key: str, usual: str, units: dict[str, float]
) -> float:
    given = (level.get(name) for level in levels for name in (f"{key}_limit", key))
    value = next(filter(None, given), usual)
    if key == "time" and not isinstance(value, str):
        return float(value) / 1e9  # The suite's judge reads a bare number as nanoseconds.
    found = re.fullmatch(r"([\d.]+)\s*([a-z]*)", str(value).lower())
    if not found or found[2] not in units:
        raise ValueError(f"{value} is no {key} such as {usual}")
    return float(found[1]) * units[found[2]]


def _inside(name: str) -> str:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"{name} lies outside the task")
    return name
