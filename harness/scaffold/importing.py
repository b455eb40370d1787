"""Makes a problem of another tool's task, with the strongest guarantee that it allows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isclose
from pathlib import Path
from typing import Any

from harness.errors import UserError
from harness.files import write_files
from harness.kit.imported import METRIC, TASK_FOLDER
from harness.kit.imported.tools import EVALUATORS
from harness.model import Verdict
from harness.problem.contents import STATEMENT
from harness.scaffold.editable import pattern_for
from harness.scaffold.foreign import ForeignTask
from harness.scaffold.writing import new_problem, render, trying, write_manifest

_PACKAGES = {"openevolve": "openevolve", "shinka": "shinka-evolve"}


@dataclass
class Imported:
    task: ForeignTask
    folder: Path
    requirements: list[str]
    confined: bool
    obstacle: str | None = None  # Why the guarantee is the weaker one.
    mean_of: list[str] = field(default_factory=list)
    stages: list[tuple[str, float]] = field(default_factory=list)

    def write(self, isolated: bool) -> None:
        task = self.task
        stages = [{"params": {"stage": name}, "threshold": bar} for name, bar in self.stages]
        sections: dict[str, dict[str, Any]] = {
            "objective": {"direction": "maximize", "metric": METRIC},
            "workspace": {
                "editable": [pattern_for(task.program)],
                "requirements": self.requirements,
            },
            # Those tools do not show the evaluator to the model, so it may hold the answer.
            "evaluator": {"visible": False, "isolated": isolated, "stages": stages},
            "limits": {"candidate_seconds": task.setting("evaluator", "timeout", 300)},
        }
        write_manifest(self.folder, sections)
        values = {"task": task, "isolated": isolated, "mean_of": self.mean_of}
        render(self.folder, "evaluator.py", "imported.py", **values)

    def score(self, isolated: bool, round: int = 0) -> Verdict:
        self.write(isolated)
        with trying(self.folder, self.confined) as judge:
            return judge.score({}, "train", {}, "race" if round else "first", round)


def import_task(
    task: ForeignTask, folder: Path, required: Sequence[str], accept_weaker: bool, confined: bool
) -> tuple[Imported, Verdict]:
    """Gives the seed's verdict too."""
    imported = Imported(task, folder, _requirements(task, required), confined, task.obstacle)
    _refuse_weaker(imported, accept_weaker)
    with new_problem(folder):
        write_files(folder / "hidden" / TASK_FOLDER, task.files)
        write_files(
            folder / "seed", {path: task.files[path] for path in task.modules(task.program)}
        )
        render(folder, STATEMENT, "imported.md", task=task)
        seed = imported.score(isolated=False)
        if seed.kind == "evaluator_error":
            remedy = "Mend it, or name the packages that it needs with --require"
            raise UserError(task.folder / EVALUATORS[task.tool], f"it fails: {seed.reason}", remedy)
        if seed.metrics and METRIC not in seed.metrics:
            features = task.setting("database", "feature_dimensions", [])
            imported.mean_of = [name for name in seed.metrics if name not in features]
            seed = imported.score(isolated=False)
        if not imported.obstacle:
            behind = imported.score(isolated=True)
            imported.obstacle = _disagreement(imported, seed, behind)
            _refuse_weaker(imported, accept_weaker)
            seed = seed if imported.obstacle else behind
        _keep_passed_stages(imported)
    return imported, seed


def _requirements(task: ForeignTask, required: Sequence[str]) -> list[str]:
    """None if this Python serves. A package's name is never guessed from a module's."""
    if not (missing := task.missing_modules) and not required:
        return []
    listed = [f"hidden/{TASK_FOLDER}/requirements.txt"] if "requirements.txt" in task.files else []
    unknown = [name for name in missing if name not in _PACKAGES]
    if unknown and not (listed or required):
        cause = f"it imports {', '.join(unknown)}, and has no requirements.txt"
        raise UserError(task.folder, cause, "Name each package with --require")
    tools = [_PACKAGES[name] for name in missing if name in _PACKAGES]
    return [*listed, *tools, *required, "numpy", "scipy"]


def _refuse_weaker(imported: Imported, accepted: bool) -> None:
    if imported.obstacle and not accepted:
        cause = f"the candidate cannot be kept apart from this evaluator: {imported.obstacle}"
        remedy = "Add --accept-weaker to run the two in one sandbox, where a score can be faked"
        raise UserError(imported.task.folder, cause, remedy)


def _disagreement(imported: Imported, inside: Verdict, behind: Verdict) -> str | None:
    """Compares the seed's verdict inside the evaluator with that behind the boundary."""
    if behind.score is None:
        fails_alike = inside.score is None and behind.kind != "evaluator_error"
        reason = (behind.reason or behind.kind).partition("\n")[0].removeprefix("RuntimeError: ")
        return None if fails_alike else reason
    if inside.score is None or isclose(inside.score, behind.score):
        return None
    again = [imported.score(isolated, round=1).score for isolated in (False, True)]
    if again[0] is None or again[1] is None:
        return None  # It is down to chance.
    noise = abs(again[0] - inside.score) + abs(again[1] - behind.score)
    gap = abs(again[0] + inside.score - again[1] - behind.score) / 2
    if noise and gap <= max(10 * noise, 0.05 * abs(inside.score)):
        return None
    return f"the seed then scores {behind.score:.6g} and not {inside.score:.6g}"


def _keep_passed_stages(imported: Imported) -> None:
    """A stage that stops the seed would stop every small gain on it too."""
    isolated, imported.stages = not imported.obstacle, imported.task.stages
    if imported.stages:
        imported.write(isolated)
        with trying(imported.folder, imported.confined) as judge:
            imported.stages = [
                (name, bar)
                for index, (name, bar) in enumerate(imported.stages)
                if (score := judge.score({}, "train", {}, "stage", index).score) is not None
                and score >= bar
            ]
    imported.write(isolated)
