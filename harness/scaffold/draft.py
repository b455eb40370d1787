"""A problem that `init` is writing: what the user said, and what was found in the project."""

import builtins
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from symtable import SymbolTable, symtable
from typing import Any

from harness.errors import UserError, suggestion
from harness.files import write_files
from harness.model import File
from harness.problem.environment import seed_notices
from harness.problem.load import read_problem
from harness.problem.trees import read_seed
from harness.scaffold.builds import build_and_tools
from harness.scaffold.holdout import Holdout, find_holdout
from harness.scaffold.project import (
    Project,
    editable_files,
    find_caches,
    find_dependencies,
    folders_above,
    in_folder,
    is_tooling,
    joined,
    needs_top,
    pattern_for,
    patterns,
    project_home,
    project_python,
)
from harness.scaffold.writer import render, write_manifest, write_schema

_SELF_TIMING = re.compile(
    r"-m timeit(?!.* -n)|--benchmark-|hyperfine|cargo bench|go test.* -bench|asv "
)


@dataclass(frozen=True)
class Recipe:
    sources: Sequence[str] = ()
    template: str | None = None
    input: str | None = None
    score: str | None = None
    direction: str | None = None
    test: str | None = None
    benchmark: str | None = None
    holdout: str | None = None
    build: str | None = None
    figure: str | None = None
    same_output: bool = False
    python: str | None = None
    require: Sequence[str] = ()
    data: Sequence[str] = ()

    @property
    def function(self) -> str | None:
        return next(filter(None, (_split_target(each)[1] for each in self.sources)), None)

    @property
    def kind(self) -> str:
        if self.template or not self.score:
            return self.template or "speedup"
        return "heuristic" if "rng" in self.input_names else "construction"

    @property
    def input_names(self) -> set[str]:
        try:
            return _free_names(symtable(self.arguments, "--input", "eval"))
        except (SyntaxError, ValueError):
            remedy = 'Write the arguments as in a call, such as "rng.sample(range(999), 500), 3"'
            raise UserError("--input", "it is not a list of Python values", remedy) from None

    @property
    def arguments(self) -> str:
        """As the source of a tuple."""
        return f"({self.input.strip().rstrip(',')},)" if self.input else "()"

    def check(self) -> None:
        if self.kind == "training":  # It is always the example.
            return
        has_function, is_timed = bool(self.function), self.kind == "speedup"
        is_fresh = "rng" in self.input_names
        rules = [
            (
                has_function and (len(self.sources) > 1 and not _split_target(self.sources[0])[1]),
                "FILE:FUNCTION is not the first source",
                "Put it first",
            ),
            (
                bool(self.benchmark) and not self.test,
                "with only a benchmark, a program that does nothing would win",
                "Add --test COMMAND",
            ),
            (
                bool(self.benchmark and (self.input or self.score or not is_timed)),
                "there are two ways to score",
                "Give either --benchmark, or --input and --score",
            ),
            (
                self.holdout is not None and (not self.benchmark or not self.holdout.strip()),
                "--holdout is a second benchmark",
                "Give it a command, and give --benchmark too",
            ),
            (
                bool(self.holdout) and self.holdout == self.benchmark,
                "the holdout is the benchmark itself, so it would catch nothing",
                "Give --holdout a command with other inputs",
            ),
            (
                not self.benchmark and not has_function,
                "there is nothing to score",
                "Name a FILE.py:FUNCTION, or give --test and --benchmark",
            ),
            (
                not self.benchmark and bool(self.figure or self.same_output),
                "--figure and --same-output are about a benchmark",
                "Add --benchmark COMMAND",
            ),
            (
                is_timed == bool(self.score),
                f"a {self.kind} takes {'no' if is_timed else 'a'} scoring function",
                "Drop --score" if is_timed else "Add --score FILE.py:FUNCTION",
            ),
            (
                bool(self.score or self.figure) != bool(self.direction),
                "--direction goes with --score or --figure, and is never guessed",
                "Drop it" if self.direction else "Add --direction maximize or minimize",
            ),
            (
                not self.benchmark and self.kind != "construction" and not is_fresh,
                "the function needs fresh arguments, or a stored answer would win",
                'Draw them from rng, a random.Random: --input "rng.sample(range(9999), 2000)"',
            ),
            (
                bool(self.figure) and _groups(self.figure or "") != 1,
                "--figure is not a regular expression with one group",
                "Write it like 'took (\\S+) s'",
            ),
            (
                bool(_SELF_TIMING.search(f"{self.benchmark}\n{self.holdout}")) and not self.figure,
                "this benchmark repeats for a set time, however fast the program is",
                "Give one that does fixed work, or read its result with --figure",
            ),
        ]
        for is_broken, cause, remedy in rules:
            if is_broken:
                raise UserError("init", cause, remedy)


def _free_names(scope: SymbolTable) -> set[str]:
    """Those that an expression uses, and that neither it nor Python defines."""
    used = {each.get_name() for each in scope.get_symbols() if each.is_global()}
    bound = {each.get_name() for each in scope.get_symbols() if each.is_assigned()}
    return used.union(*map(_free_names, scope.get_children())) - bound - vars(builtins).keys()


def _groups(pattern: str) -> int:
    try:
        return re.compile(pattern).groups
    except re.error:
        return 0


def _split_target(source: str) -> tuple[Path, str | None]:
    path, colon, name = source.rpartition(":")
    if not colon or os.path.exists(source):
        return Path(source).expanduser().resolve(), None
    return Path(path).expanduser().resolve(), name


def _checked_target(source: str) -> tuple[Path, str | None]:
    path, name = _split_target(source)
    if not path.exists():
        raise UserError(path, "there is no such file or folder", "Check the path")
    if name is None:
        return path, None
    if path.suffix != ".py":
        raise UserError(path, "it is not a Python file", "Give --test and --benchmark instead")
    with suppress(SyntaxError, ValueError):  # It may be for a newer Python. Its trial will tell.
        symbols = symtable(path.read_text("utf-8-sig"), path.name, "exec").get_symbols()
        known = [each.get_name() for each in symbols if each.is_assigned()]
        if name.partition(".")[0] not in known:
            raise UserError(path, f"it defines no {name}", suggestion(name, known))
    return path, name


@dataclass
class InitDraft:
    recipe: Recipe  # Its commands are for the seed's top.
    folder: Path
    project: Project
    python: Path | None
    target: str | None
    scorer: str | None
    data: list[Path]
    holdout: Holdout | None = None
    is_build_found: bool = False
    refuses_nonsense: bool = True
    tests_passed: int = 0
    fails_in_checkout: bool = False
    limits: dict[str, float] = field(default_factory=lambda: {"candidate_seconds": 300})

    @property
    def root(self) -> Path:
        return self.project.root

    def write(self) -> None:
        recipe, python = self.recipe, self.python
        if recipe.kind == "training":  # It comes whole.
            write_schema(self.folder)
            return
        if self.holdout:
            write_files(self.folder, self.holdout.files(self.root, recipe.holdout or ""))
        is_timed = recipe.kind == "speedup" and not recipe.figure
        splits = ["train", "holdout"] if recipe.holdout else None
        if recipe.kind == "heuristic":
            splits = ["train", "validation", "holdout"]
        sections: dict[str, dict[str, Any]] = {
            "objective": {
                "direction": recipe.direction or "maximize",
                "metric": "speedup" if is_timed else None,
            },
            "workspace": {
                "seed": os.path.relpath(self.root, self.folder),
                "editable": _patterns(self.project),
                "build": recipe.build or None,
                "python": python and self._from_problem(python),
                "requirements": [
                    self._from_problem(Path(each).absolute()) if os.path.isfile(each) else each
                    for each in recipe.require
                ],
                "data": [self._from_problem(each) for each in self.data],
                "dependencies": [self._from_problem(each) for each in self.project.dependencies],
                "caches": find_caches(self.project.seed),
            },
            "evaluator": {
                "splits": splits,
                "isolated": False if recipe.benchmark else None,
                "confirm": True if recipe.holdout else None,
            },
            "limits": self.limits,
            # Tuning constants seldom makes code faster.
            "search": {
                "polish": 0 if recipe.kind == "speedup" else None,
                "kind": "speedup" if recipe.figure else None,
            },
        }
        write_manifest(self.folder, sections)
        template = "commands.py" if recipe.benchmark else "function.py"
        render(self.folder, "evaluator.py", template, **vars(self))

    def notices(self) -> list[str]:
        """Once it is written."""
        return seed_notices(read_problem(self.folder), self.folder)

    def _from_problem(self, path: Path) -> str:
        """Relative within the project, so that the problem can be committed with it."""
        if path.is_relative_to([self.root, *folders_above(self.root)][-1]):
            return os.path.relpath(path, self.folder)
        return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)


def draft_problem(recipe: Recipe, folder: Path, from_top: bool = False) -> InitDraft:
    paths = [_checked_target(each)[0] for each in recipe.sources or ["."]]
    data = [_shared(each) for each in recipe.data]
    recipe.check()
    project, holdout = _project(recipe, paths, folder, data, from_top)
    root, home = project.root, project.home
    python = project_python(root / home)
    if recipe.python:
        python = Path(shutil.which(recipe.python) or recipe.python).absolute()
    build = recipe.build and in_folder(home, recipe.build)
    if build is None:
        build, tools = build_and_tools(project, str(python or sys.executable))
        data += tools
    if holdout:
        # On the holdout, `workspace.build` runs with its files in place, and may be all it needs.
        holdout = replace(holdout, build="") if holdout.build == build else holdout
        build = holdout.buildable(root, build)
    test, benchmark, second = (
        f"cd {shlex.quote(home)} && {each}" if each and home != "." else each
        for each in (recipe.test, recipe.benchmark, holdout.command if holdout else None)
    )
    return InitDraft(
        replace(recipe, test=test, benchmark=benchmark, holdout=second, build=build),
        folder,
        project,
        python,
        recipe.function and f"{project.named[0]}:{recipe.function}",
        _scorer(recipe, folder, root, list(project.seed)),
        data,
        holdout,
        is_build_found=recipe.build is None,
    )


def _shared(given: str) -> Path:
    if not (path := Path(os.path.abspath(os.path.expanduser(given)))).exists():
        raise UserError(path, "--data names it, but it is missing", "Check the path")
    if Path.cwd().is_relative_to(path.resolve()) or Path.home().is_relative_to(path.resolve()):
        raise UserError(path, "agents would be shown all of this folder", "Name the data's own")
    return path


def _project(
    recipe: Recipe, paths: list[Path], folder: Path, data: list[Path], from_top: bool
) -> tuple[Project, Holdout | None]:
    commands = [each for each in (recipe.test, recipe.benchmark) if each]
    if paths[0].is_relative_to(folder):  # An example.
        root = home = folder / "seed"
    else:
        home = project_home(paths[0], bool(recipe.test))
        is_wide = from_top or (commands and needs_top(home, [*commands, recipe.build or ""]))
        root = folders_above(home)[-1] if is_wide else home
    seed = read_seed(root, leave_out=[folder, *data])
    if dependencies := [each for each in find_dependencies(root, seed) if each not in data]:
        seed = read_seed(root, leave_out=[folder, *data, *dependencies])
    holdout, inside = None, os.path.relpath(home, root)
    if recipe.holdout:
        public = [*(each for each in paths if each.is_file()), *data, *dependencies]
        whole = Project(root, inside, seed, [], [], commands)
        holdout = find_holdout(recipe.holdout, whole, public, recipe.build or "")
        seed = read_seed(root, leave_out=[folder, *data, *dependencies, *holdout.paths])
    own = _below(inside, seed)
    named = [os.path.relpath(path, home) for path in paths]
    for path, name in zip(paths, named):
        if not path.is_relative_to(home) or (path.is_file() and name not in own):
            cause = f"it is ignored by git, or lies outside {home}"
            raise UserError(path, cause, "Run init in a folder that holds all that you name")
    editable = [
        path
        for path in editable_files(own, named, commands)
        if path in named or not is_tooling(seed[joined(inside, path)])
    ]
    if not editable:
        raise UserError(home, "no source file was found", "Name the files that agents may change")
    named, editable = ([joined(inside, path) for path in each] for each in (named, editable))
    return Project(root, inside, seed, named, editable, commands, dependencies), holdout


def _below(folder: str, paths: Iterable[str]) -> list[str]:
    prefix = "" if folder == "." else f"{folder}/"
    return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]


def _patterns(project: Project) -> list[str]:
    """In a subfolder, those that it would have by itself."""
    home = project.home
    own = patterns(_below(home, project.seed), _below(home, project.editable))

    def moved(pattern: str) -> str:
        sign, path = pattern[: pattern.startswith("!")], pattern.removeprefix("!")
        return f"{sign}{pattern_for(home)}/{path.lstrip('/') if '/' in path[:-1] else f'**/{path}'}"

    return own if home == "." else list(map(moved, own))


def _scorer(recipe: Recipe, folder: Path, root: Path, seed: list[str]) -> str | None:
    if not recipe.score:
        return None
    path, name = _checked_target(recipe.score)
    if not name:
        raise UserError("--score", "it names no function", "Write it as FILE.py:FUNCTION")
    if (inside := os.path.relpath(path, root)) in seed:
        return f"seed/{inside}:{name}"
    write_files(folder, {"scoring.py": File(path.read_bytes())})
    return f"scoring.py:{name}"
