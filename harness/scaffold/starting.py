"""Makes a problem from the user's own code, or from an example."""

import math
import os
import secrets
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.errors import UserError
from harness.files import write_files
from harness.model import File, Verdict
from harness.problem.contents import STATEMENT
from harness.problem.trees import read_tree
from harness.scaffold.editable import editable_files, patterns
from harness.scaffold.recipe import Recipe, checked_target, project_python, project_root
from harness.scaffold.writing import new_problem, render, trying, write_manifest

_EXAMPLES = {
    "construction": Recipe(input="12", direction="maximize"),
    "heuristic": Recipe(input="[rng.randint(1, 1000) for _ in range(40)], 7", direction="minimize"),
    "speedup": Recipe(input="[rng.randrange(5000) for _ in range(600)]"),
}
_FIRST_TRY_SECONDS = 1800


@dataclass
class Draft:
    recipe: Recipe
    folder: Path
    root: Path
    seed: list[str]
    editable: list[str]
    target: str | None
    scorer: str | None
    refuses_nonsense: bool = True
    tests_passed: int = 0
    seconds: int = _FIRST_TRY_SECONDS

    def write(self) -> None:
        recipe = self.recipe
        python = project_python(self.root)
        if recipe.python:
            python = Path(shutil.which(recipe.python) or recipe.python).absolute()
        is_timed = recipe.kind == "speedup" and not recipe.figure
        splits = ["train", "validation", "holdout"] if recipe.kind == "heuristic" else None
        sections: dict[str, dict[str, Any]] = {
            "objective": {
                "direction": recipe.direction or "maximize",
                "metric": "speedup" if is_timed else None,
            },
            "workspace": {
                "seed": os.path.relpath(self.root, self.folder),
                "editable": patterns(self.seed, self.editable),
                "python": python and self._from_problem(python),
                "requirements": [
                    self._from_problem(Path(each).absolute()) if os.path.isfile(each) else each
                    for each in recipe.require
                ],
            },
            "evaluator": {"splits": splits, "isolated": False if recipe.benchmark else None},
            "limits": {"candidate_seconds": self.seconds},
            # Tuning constants seldom makes code faster.
            "search": {"polish": 0 if recipe.kind == "speedup" else None},
        }
        write_manifest(self.folder, sections)
        template = "commands.py" if recipe.benchmark else "function.py"
        render(self.folder, "evaluator.py", template, **vars(self))

    def _from_problem(self, path: Path) -> str:
        """Relative within the project, so that the problem can be committed with it."""
        return os.path.relpath(path, self.folder) if path.is_relative_to(self.root) else str(path)

    def score(self, confined: bool) -> Verdict:
        self.write()
        with trying(self.folder, confined) as judge:
            return judge.score({}, "train", {})


def init(recipe: Recipe, folder: Path, tried: bool, confined: bool) -> tuple[Draft, Verdict | None]:
    """Gives the seed's verdict too, if it is to be tried."""
    with new_problem(folder):
        is_example = recipe == Recipe(template=recipe.template)
        draft = _draft(_example(recipe.template, folder) if is_example else recipe, folder)
        if not is_example:
            render(folder, STATEMENT, STATEMENT, **vars(draft))
        if draft.recipe.kind == "heuristic":
            # Seeds derive from hidden data, so none can be foreseen.
            write_files(folder, {"hidden/salt.txt": File(f"{secrets.token_hex()}\n".encode())})
        seed = _try(draft, confined) if tried else None
        draft.seconds = max(60, 10 * math.ceil(seed.seconds / 2)) if seed else 300
        draft.write()
    return draft, seed


def _example(template: str | None, folder: Path) -> Recipe:
    if template is None:
        remedy = "Name a FILE.py:FUNCTION, give --test and --benchmark, or choose a --template"
        raise UserError("init", "there is nothing to begin from", remedy)
    files = read_tree(Path(__file__).parent / "examples" / template, honour_gitignore=False)
    write_files(folder, files)
    return replace(
        _EXAMPLES[template],
        template=template,
        sources=[f"{folder}/seed/solution.py:solve"],
        score=f"{folder}/scoring.py:score" if "scoring.py" in files else None,
    )


def _draft(recipe: Recipe, folder: Path) -> Draft:
    paths = [checked_target(each)[0] for each in recipe.sources or ["."]]
    recipe.check()
    is_example = paths[0].is_relative_to(folder)
    root = folder / "seed" if is_example else project_root(paths[0], bool(recipe.test))
    seed = list(read_tree(root, leave_out=[folder]))
    named = [os.path.relpath(path, root) for path in paths]
    for path, name in zip(paths, named):
        if not path.is_relative_to(root) or (path.is_file() and name not in seed):
            cause = f"it is ignored by git, or lies outside {root}"
            raise UserError(path, cause, "Name files of one project")
    commands = [each for each in (recipe.test, recipe.benchmark) if each]
    if not (editable := editable_files(seed, named, commands)):
        raise UserError(root, "no source file was found", "Name the files that agents may change")
    target = recipe.function and f"{named[0]}:{recipe.function}"
    return Draft(recipe, folder, root, seed, editable, target, _scorer(recipe, folder, root, seed))


def _scorer(recipe: Recipe, folder: Path, root: Path, seed: list[str]) -> str | None:
    if not recipe.score:
        return None
    path, name = checked_target(recipe.score)
    if not name:
        raise UserError("--score", "it names no function", "Write it as FILE.py:FUNCTION")
    if (inside := os.path.relpath(path, root)) in seed:
        return f"seed/{inside}:{name}"
    write_files(folder, {"scoring.py": File(path.read_bytes())})
    return f"scoring.py:{name}"


def _try(draft: Draft, confined: bool) -> Verdict:
    seed = draft.score(confined)
    if seed.kind == "invalid" and draft.scorer:  # For this function, an empty answer may be right.
        draft.refuses_nonsense = False
        seed = draft.score(confined)
    anyway = "or add --untried to write the problem anyway and edit it"
    if seed.score is None:
        cause = f"the code does not score as it stands ({seed.kind}): {seed.reason}\n"
        lacks = "No module named" in cause or "not found" in cause
        remedy = "Give its packages with --python or --require" if lacks else "Correct the options"
        raise UserError(draft.root, f"{cause}Nothing was written", f"{remedy}, {anyway}")
    if seed.metrics.get("answers_vary") == 0:
        cause = "it returned one answer for every input, so a constant would win"
        raise UserError(str(draft.target), cause, f"Vary --input or use --benchmark, {anyway}")
    draft.tests_passed = int(seed.metrics.get("tests_passed", 0))
    return seed
