"""Makes a problem of an OpenEvolve example or a ShinkaEvolve task."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from math import isclose
from pathlib import Path
from typing import Any

import yaml

from harness.errors import UserError
from harness.files import write_files
from harness.kit.imported import METRIC, TASK_FOLDER
from harness.kit.imported.tools import EVALUATORS
from harness.model import Files, Verdict
from harness.problem.contents import STATEMENT
from harness.problem.trees import read_folder
from harness.scaffold.project import pattern_for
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

_SEEDS = re.compile(r"(initial_program|init_program|initial_prompt|initial)\.\w+")
# These would measure the stand-in, and not the candidate.
_IN_PROCESS = {
    *("process_time", "process_time_ns", "thread_time", "tracemalloc", "getrusage"),
    *("getsource", "getsourcelines", "settrace", "cProfile", "memory_info"),
}
_PACKAGES = {"openevolve": "openevolve", "shinka": "shinka-evolve"}


@dataclass(frozen=True)
class ForeignTask:
    folder: Path
    tool: str
    files: Files
    program: str
    config_name: str | None
    config: dict[str, Any]

    def setting(self, section: str, key: str, default: Any = None) -> Any:
        keys = self.config.get(section)
        value = keys.get(key) if isinstance(keys, dict) else None
        return default if value is None else value

    @property
    def statement(self) -> str:
        if self.tool == "openevolve":
            return str(self.setting("prompt", "system_message", ""))
        # A script's own message replaces that of its configuration.
        for node in ast.walk(self._parsed("run_evo.py")):
            match node:
                case (
                    ast.keyword(arg=str(name), value=ast.Constant(str(text)))
                    | ast.Assign(
                        targets=[ast.Name(name) | ast.Subscript(slice=ast.Constant(str(name)))],
                        value=ast.Constant(str(text)),
                    )
                ) if "sys_msg" in name.lower():
                    return text
        return str(self.setting("evo_config", "task_sys_msg", ""))

    @property
    def stages(self) -> list[tuple[str, float]]:
        """The cheap functions of the cascade, each with its threshold."""
        if self.tool != "openevolve" or not self.setting("evaluator", "cascade_evaluation", True):
            return []
        body = self._parsed(EVALUATORS[self.tool]).body
        defined = {node.name for node in body if isinstance(node, ast.FunctionDef)}
        names = [name for name in (f"evaluate_stage{n}" for n in (1, 2, 3)) if name in defined]
        thresholds = self.setting("evaluator", "cascade_thresholds", [0.5, 0.75])
        try:
            return list(zip(names[:-1], map(float, thresholds)))  # YAML reads 1e-3 as text.
        except (TypeError, ValueError):
            cause = f"evaluator.cascade_thresholds cannot be {thresholds!r:.80}"
            raise UserError(str(self.config_name), cause, "Give a list of numbers") from None

    @property
    def obstacle(self) -> str | None:
        """Why no stand-in can serve, as far as reading tells."""
        if not self.program.endswith(".py"):
            return f"{self.program} is not Python, so the evaluator itself reads or builds it"
        for path in self.modules(EVALUATORS[self.tool]):
            for node in ast.walk(self._parsed(path)):
                used = {getattr(node, field, None) for field in ("attr", "id", "name")}
                if found := used & _IN_PROCESS:
                    return f"{path} looks into its own process, with {found.pop()}"
        return None

    @property
    def missing_modules(self) -> list[str]:
        paths = {*self.modules(EVALUATORS[self.tool]), *self.modules(self.program)}
        names = {name for path in paths for name in self._imports(path) if not self._local(name)}
        tops = {name.partition(".")[0] for name in names - {"openevolve.evaluation_result"}}
        return sorted(top for top in tops - sys.stdlib_module_names if not find_spec(top))

    def modules(self, path: str) -> list[str]:
        """A file, and the task's own modules that it imports."""
        paths = [path]
        for each in paths:
            local = {file for name in self._imports(each) for file in self._local(name)}
            paths += sorted(local - {*paths})
        return paths

    def _local(self, module: str) -> list[str]:
        top = module.partition(".")[0]
        return [
            path
            for path in self.files
            if path == f"{top}.py" or (path.startswith(f"{top}/") and path.endswith(".py"))
        ]

    def _imports(self, path: str) -> Iterator[str]:
        """Those that loading it needs: one in a function or a `try` may be optional."""
        return imports_in(self._parsed(path).body)

    def _parsed(self, path: str) -> ast.Module:
        is_python = path in self.files and path.endswith(".py")
        return parse_python(self.files[path].content if is_python else b"", self.folder / path)


def _read_task(folder: Path, config: Path | None) -> ForeignTask:
    tool = next((tool for tool, name in EVALUATORS.items() if (folder / name).is_file()), None)
    if tool is None:
        cause = (
            "it has neither OpenEvolve's evaluator.py nor ShinkaEvolve's evaluate.py "
            "nor AlgoTune's description.txt nor Frontier-CS's statement.txt"
        )
        raise UserError(folder, cause, "Name the folder of one task")
    files = read_folder(folder)
    programs = [name for name in files if _SEEDS.fullmatch(name)]
    if len(programs) != 1:
        cause = f"it has {len(programs)} files named initial_program.* or initial.*"
        raise UserError(folder, cause, "Keep one, as the starting program")
    if config is None:
        names = [name for name in files if re.fullmatch(r"(config|shinka)[^/]*\.ya?ml", name)]
        config = folder / min(names) if names else None
    keys = _read_config(config) if config else {}
    return ForeignTask(folder, tool, files, programs[0], config.name if config else None, keys)


def _read_config(path: Path) -> dict[str, Any]:
    try:
        keys = yaml.safe_load(path.read_bytes())  # As leniently as those tools read it.
    except (yaml.YAMLError, ValueError) as error:
        cause = f"it is not YAML ({' '.join(str(error).split())})"
        raise UserError(path, cause, "Mend it, or name another with --config") from None
    return keys if isinstance(keys, dict) else {}


@dataclass
class ImportDraft:
    """The problem that a task is becoming. It is written anew after each finding."""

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
    source: Path,
    folder: Path,
    config: Path | None,
    required: Sequence[str],
    accept_weaker: bool,
    confined: bool,
) -> Imported:
    task = _read_task(source, config)
    draft = ImportDraft(task, folder, _requirements(task, required), confined, task.obstacle)
    _refuse_weaker(draft, accept_weaker)
    with new_problem(folder):
        write_files(folder / "hidden" / TASK_FOLDER, task.files)
        write_files(
            folder / "seed", {path: task.files[path] for path in task.modules(task.program)}
        )
        render(folder, STATEMENT, "imported.md", task=task)
        seed = draft.score(isolated=False)
        if seed.kind == "evaluator_error":
            cause = f"it fails: {seed.reason}"
            raise UserError(task.folder / EVALUATORS[task.tool], cause, REQUIRE_REMEDY)
        if seed.metrics and METRIC not in seed.metrics:
            features = task.setting("database", "feature_dimensions")
            features = features if isinstance(features, list) else [features]
            draft.mean_of = [name for name in seed.metrics if name not in features]
            seed = draft.score(isolated=False)
        if not draft.obstacle:
            behind = draft.score(isolated=True)
            draft.obstacle = _disagreement(draft, seed, behind)
            _refuse_weaker(draft, accept_weaker)
            seed = seed if draft.obstacle else behind
        _keep_passed_stages(draft)
    return Imported(
        task.tool,
        seed,
        draft.requirements,
        config=task.config_name,
        obstacle=draft.obstacle,
        stages=[name for name, _ in draft.stages],
        mean_of=draft.mean_of,
        has_statement=bool(task.statement),
    )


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


def _refuse_weaker(draft: ImportDraft, accepted: bool) -> None:
    if draft.obstacle and not accepted:
        cause = f"the candidate cannot be kept apart from this evaluator: {draft.obstacle}"
        remedy = "Add --accept-weaker to run the two in one sandbox, where a score can be faked"
        raise UserError(draft.task.folder, cause, remedy)


def _disagreement(draft: ImportDraft, inside: Verdict, behind: Verdict) -> str | None:
    """Compares the seed's verdict inside the evaluator with that behind the boundary."""
    if behind.score is None:
        fails_alike = inside.score is None and behind.kind != "evaluator_error"
        reason = (behind.reason or behind.kind).partition("\n")[0].removeprefix("RuntimeError: ")
        return None if fails_alike else reason
    if inside.score is None or isclose(inside.score, behind.score):
        return None
    again = [draft.score(isolated, round=1).score for isolated in (False, True)]
    if again[0] is None or again[1] is None:
        return None  # It is down to chance.
    noise = abs(again[0] - inside.score) + abs(again[1] - behind.score)
    gap = abs(again[0] + inside.score - again[1] - behind.score) / 2
    if noise and gap <= max(10 * noise, 0.05 * abs(inside.score)):
        return None
    return f"the seed then scores {behind.score:.6g} and not {inside.score:.6g}"


def _keep_passed_stages(draft: ImportDraft) -> None:
    """A stage that stops the seed would stop every small gain on it too."""
    isolated, draft.stages = not draft.obstacle, draft.task.stages
    if draft.stages:
        draft.write(isolated)
        with trying(draft.folder, draft.confined) as judge:
            draft.stages = [
                (name, bar)
                for index, (name, bar) in enumerate(draft.stages)
                if (score := judge.score({}, "train", {}, "stage", index).score) is not None
                and score >= bar
            ]
    draft.write(isolated)
