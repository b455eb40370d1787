"""Makes a problem of an AlgoTune task."""

import ast
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.errors import UserError
from harness.files import user_text, write_files
from harness.kit.algotune import PACKAGE
from harness.model import File
from harness.problem.contents import STATEMENT
from harness.scaffold.writer import (
    REQUIRE_REMEDY,
    Imported,
    imports_in,
    new_problem,
    parse_python,
    render,
    trying,
    write_manifest,
)

DESCRIPTION = "description.txt"
_FOR_SOLVERS = ("numpy", "scipy", "numba", "cython", "setuptools")
# The modules that its tasks import, where the package has another name.
_PACKAGES = {"sklearn": "scikit-learn", "pysat": "python-sat", "ot": "pot", "faiss": "faiss-cpu"}
_NEWEST_PYTHON_FOR_PINS = (3, 12)  # NumPy 1.26 has no wheels for later ones.
# A C file that Cython made in an agent's worktree must not pass for up to date.
_BUILD = (
    "if [ -f setup.py ]; then find . -name '*.pyx' -exec touch {} + && "
    "python setup.py build_ext --inplace; fi"
)
_SOURCES = ("py", "pyx", "pxd", "c", "cpp", "h", "hpp")


def import_task(
    source: Path, folder: Path, size: int | None, required: Sequence[str], confined: bool
) -> Imported:
    source = source.resolve()
    module, suite = _module(source), source.parent.parent
    size = size or _published_size(suite / "reports/generation.json", source.name)
    requirements = _requirements(module, suite / "requirements.txt", required)
    sections: dict[str, dict[str, Any]] = {
        "objective": {"direction": "maximize", "metric": "speedup"},
        "params": {"n": size},
        "workspace": {
            "editable": [*(f"*.{each}" for each in _SOURCES), "/setup.py", f"!/{PACKAGE}/**"],
            "build": _BUILD,
            "requirements": requirements,
        },
        # Some answers are half a gigabyte, and some solvers compile for a minute.
        "limits": {"candidate_seconds": 300, "memory_mb": 8192, "reply_mb": 2048},
        "search": {"polish": 0},
    }
    with new_problem(folder):
        files = {
            f"{PACKAGE}/__init__.py": File(b""),
            f"{PACKAGE}/task.py": File(module.read_bytes()),
            ".gitignore": File(b"build/\n*.so\n"),
        }
        write_files(folder / "seed", files)
        description = (source / DESCRIPTION).read_text("utf-8-sig", "replace")
        values = {"description": description, "size": size, "requirements": requirements}
        written = (f"seed/{PACKAGE}/base.py", f"seed/{PACKAGE}/entry.py", "seed/solver.py")
        for path in (*written, "evaluator.py", STATEMENT):
            render(folder, path, f"algotune/{Path(path).name}", **values)
        write_manifest(folder, sections)
        with trying(folder, confined) as judge:
            seed = judge.score({}, "train", {})
        if seed.score is None:
            raise UserError(module, f"its own solve does not score: {seed.reason}", REQUIRE_REMEDY)
    return Imported("algotune", seed, requirements, size)


def _module(source: Path) -> Path:
    found = [each for each in source.glob("*.py") if b"@register_task" in each.read_bytes()]
    if len(found) != 1:
        cause = f"{len(found)} of its Python files register a task"
        raise UserError(source, cause, f"Name the folder of one task, such as {PACKAGE}/svd")
    return found[0]


def _published_size(report: Path, name: str) -> int:
    try:
        return int(json.loads(report.read_bytes())[name]["n"])
    except (OSError, ValueError, LookupError, TypeError):
        raise UserError(report, f"it gives no size for {name}", "Give one with --size") from None


def _requirements(module: Path, listing: Path, required: Sequence[str]) -> list[str]:
    """What the task imports and what solvers use, in the versions that the suite pins."""
    text = user_text(listing)
    pins = {name.lower(): pin for pin, name in re.findall(r"(?m)^(([\w.-]+)==[\w.]+)", text)}
    nodes = ast.walk(parse_python(module.read_bytes(), module))
    imported = {name.partition(".")[0] for name in imports_in(nodes)}
    imported -= {*sys.stdlib_module_names, PACKAGE, *_FOR_SOLVERS}
    # A package's name is never guessed from a module's.
    if (unknown := imported - pins.keys() - _PACKAGES.keys()) and not required:
        cause = f"it imports {', '.join(sorted(unknown))}, which {listing} does not list"
        raise UserError(module, cause, "Name each package with --require")
    names = [*_FOR_SOLVERS, *sorted(_PACKAGES.get(each, each) for each in imported - unknown)]
    if sys.version_info[:2] > _NEWEST_PYTHON_FOR_PINS:
        pins = {}
    pins.setdefault("numpy", "numpy<2.4")  # Some checkers use what that version removed.
    chosen = {re.split(r"[^\w.-]", each)[0].lower(): each for each in required}
    return list(({name: pins.get(name, name) for name in names} | chosen).values())
