"""Which of a project's files agents may change: its source, and nothing that judges it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from os.path import dirname, splitext

from pathspec import GitIgnoreSpec

_SOURCE = """.py .pyx .pxd .c .h .cc .cpp .cxx .hpp .hh .cu .rs .go .java .kt .scala .js .mjs .cjs
    .jsx .ts .tsx .rb .jl .r .f .f90 .zig .swift .cs .hs .ml .lua .pl .php .nim .ex .sql"""
_JUDGING_NAMES = """test/ tests/ testing/ testdata/ __tests__/ spec/ benches/ perf/
    doc/ docs/ examples/ .*/ test.* tests.* test_* test-* *_test.* *_tests.* *.test.* *.spec.*
    *_spec.* bench* *_bench* *.bench.* conftest.py setup.py noxfile.py sitecustomize.py build.rs
    *.config.* /best/"""
_JUDGING = GitIgnoreSpec.from_lines(_JUDGING_NAMES.split())
# These are on Python's path, so a new file there could stand in for the test runner.
_ROOTS = ("", "src")


def pattern_for(path: str) -> str:
    return "/" + re.sub(r"([\\*?\[\]]| $)", r"\\\1", path)


def editable_files(seed: Iterable[str], named: Sequence[str], commands: Sequence[str]) -> list[str]:
    """The named files, and the source in the named folders that no command runs by name."""
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", " ".join(commands))}
    words |= {word.replace(".", "/") + ".py" for word in words}  # As in `python -m a.b`.
    return [
        path
        for path in seed
        if path in named
        or (
            any(folder == "." or path.startswith(f"{folder}/") for folder in named)
            and splitext(path)[1].lower() in _SOURCE.split()
            and not _JUDGING.match_file(path.lower())
            and not (path in words or (" " in path and any(path in each for each in commands)))
        )
    ]


def patterns(seed: Iterable[str], editable: Sequence[str]) -> list[str]:
    """One for each file, or for a folder where all files of a kind are editable."""
    kinds = defaultdict(list)
    for path in seed:
        kinds[dirname(path), splitext(path)[1]].append(path)
    chosen, found = set(editable), []
    for (folder, suffix), paths in kinds.items():
        if folder not in _ROOTS and suffix and len(paths) > 1 and chosen.issuperset(paths):
            found.append(f"{pattern_for(folder)}/*{pattern_for(suffix)[1:]}")
        else:
            found += [pattern_for(path) for path in paths if path in chosen]
    is_open = any("/*" in each for each in found)
    return [*found, "!conftest.py", "!test_*", "!*_test.*"] if is_open else found
