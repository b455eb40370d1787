"""`init` and `import`: a new problem from the user's code, an example or another tool's task."""

import secrets
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.commands.common import emit, json_option, sandbox_option
from harness.errors import UserError, some
from harness.files import write_files
from harness.kit.imported.tools import EVALUATORS
from harness.model import File, Verdict
from harness.problem.contents import HOLDOUT_LIST, STATEMENT
from harness.problem.trees import read_folder
from harness.sandbox.system import PACKAGE
from harness.scaffold import algotune, frontier, openevolve
from harness.scaffold.draft import InitDraft, Recipe, draft_problem
from harness.scaffold.project import folders_above
from harness.scaffold.trial import Unscored, run_in_checkout, try_seed
from harness.scaffold.writer import Imported, new_problem, render

_EXAMPLE_FILES = PACKAGE / "scaffold/examples"
_EXAMPLES = {
    "construction": Recipe(input="12", direction="maximize"),
    "heuristic": Recipe(input="[rng.randint(1, 1000) for _ in range(40)], 7", direction="minimize"),
    "speedup": Recipe(input="[rng.randrange(5000) for _ in range(600)]"),
    "training": Recipe(build=""),
}
_SHORTEST_COMMAND_SECONDS = 0.002


@click.command()
@click.argument("sources", metavar="[FILE.py:FUNCTION] [PATH]...", nargs=-1)
@click.option(
    "--to", default="problem", show_default=True, type=Path, help="The new problem's folder."
)
@click.option(
    "--template",
    type=click.Choice(list(_EXAMPLES), case_sensitive=False),
    help="The kind of problem. By itself, it writes an example to edit.",
)
@click.option(
    "--input", metavar="PYTHON", help="The function's arguments. They may use rng, a random.Random."
)
@click.option("--score", metavar="FILE.py:FUNCTION", help="Gets the answer, then the arguments.")
@click.option(
    "--direction",
    type=click.Choice(["maximize", "minimize"], case_sensitive=False),
    help="For --score or --figure.",
)
@click.option("--test", metavar="COMMAND", help="It must exit with 0.")
@click.option("--benchmark", metavar="COMMAND", help="It does fixed work, and is timed.")
@click.option(
    "--holdout", metavar="COMMAND", help="A second benchmark. Agents never see it or its files."
)
@click.option(
    "--build", metavar="COMMAND", help="It runs once for each program. By default, it is found."
)
@click.option("--data", multiple=True, metavar="PATH", help="It is shared read-only, not copied.")
@click.option("--same-output", is_flag=True, help="The benchmark must print what it prints now.")
@click.option("--figure", metavar="REGEX", help="Score a number that the benchmark prints instead.")
@click.option("--python", metavar="PATH", help="By default, the project's .venv if it has one.")
@click.option("--require", multiple=True, metavar="PACKAGE", help="Or a requirements file.")
@click.option("--untried", is_flag=True, help="Write the problem without scoring its seed.")
@sandbox_option
@json_option
def init(to: Path, untried: bool, sandbox: bool | None, as_json: bool, **given: Any) -> None:
    """Make a problem from your own code. Agents may change the files and folders that you name:
    by default, all source but tests and benchmarks.

    \b
    harness init pkg/slow.py:count --input "rng.choices(range(99), k=5000)"
    harness init --test "pytest -q" --benchmark "python bench.py"
    harness init route.py:solve --input 40 --score route.py:length --direction minimize
    harness init --template heuristic
    """
    draft, seed = _write_problem(Recipe(**given), to.resolve(), not untried, sandbox is not False)
    result = {
        "problem": str(draft.folder),
        "template": draft.recipe.kind,
        "seed": str(draft.root),
        "files": len(draft.project.seed),
        "editable": draft.project.editable,
        "build": draft.recipe.build or None,
        "dependencies": [str(each.relative_to(draft.root)) for each in draft.project.dependencies],
        "hidden": draft.holdout
        and [
            *(str(x.relative_to(draft.root)) for x in draft.holdout.paths),
            *draft.holdout.outside,
        ],
        "notices": draft.notices(),
        "isolated": not draft.recipe.benchmark,
        "seed_score": seed and seed.score,
        "metrics": seed.metrics if seed else {},
    }
    emit(result, as_json, lambda result: _init_text(result, to))


def _write_problem(
    recipe: Recipe, folder: Path, tried: bool, confined: bool
) -> tuple[InitDraft, Verdict | None]:
    """Gives the seed's verdict too, if it is to be tried."""
    with new_problem(folder):
        is_example = recipe == Recipe(template=recipe.template)
        if recipe.template == "training" and not is_example:
            remedy = "Give it no other option, then put your own script and data in its place"
            raise UserError("--template training", "it writes an example", remedy)
        recipe = _example(recipe.template, folder) if is_example else recipe
        draft, seed = draft_problem(recipe, folder), None
        if recipe.kind in ("heuristic", "training") or recipe.holdout:
            # Seeds derive from hidden data, so none can be foreseen.
            write_files(folder, {"hidden/salt.txt": File(f"{secrets.token_hex()}\n".encode())})
        if not is_example:
            render(folder, STATEMENT, STATEMENT, **vars(draft))
        if tried:
            if test := draft.recipe.test:
                run_in_checkout(draft, test)
            try:
                seed = try_seed(draft, confined)
            except Unscored:
                if is_example or not (test and folders_above(draft.root)):
                    raise
                # The commands of a repository's subfolder may reach out of it in any way.
                wider = draft_problem(recipe, folder, from_top=True)
                passed, fails = draft.tests_passed, draft.fails_in_checkout
                draft = replace(wider, tests_passed=passed, fails_in_checkout=fails)
                render(folder, STATEMENT, STATEMENT, **vars(draft))
                seed = try_seed(draft, confined)
        draft.write()
    return draft, seed


def _example(template: str | None, folder: Path) -> Recipe:
    if template is None:
        remedy = "Name a FILE.py:FUNCTION, give --test and --benchmark, or choose a --template"
        raise UserError("init", "there is nothing to begin from", remedy)
    files = read_folder(_EXAMPLE_FILES / template)
    write_files(folder, files)
    return replace(
        _EXAMPLES[template],
        template=template,
        sources=[f"{folder}/seed" + "/solution.py:solve" * ("seed/solution.py" in files)],
        score=f"{folder}/scoring.py:score" if "scoring.py" in files else None,
    )


def _init_text(result: dict[str, Any], to: Path) -> str:
    lines = [
        f"Wrote {to}. Add what you know of the task to {to / 'problem.md'}.",
        f"Agents will see {result['seed']} (files: {result['files']}), "
        f"and may change {some(result['editable'])}.",
    ]
    if result["dependencies"]:
        lines.append(f"Each copy gets these, read-only: {some(result['dependencies'])}.")
    if result["hidden"] is not None:
        files = f"these files: {some(result['hidden'])}" if result["hidden"] else "no file"
        lines.append(
            f"The holdout's command is kept from agents, with {files}. "
            f"Name any others in {to / HOLDOUT_LIST}."
        )
    lines += result["notices"]
    if result["build"]:
        lines.append(f"Each program is built with: {result['build']}")
    if seconds := result["metrics"].get("reference_seconds"):
        lines.append(f"Today it takes {seconds:.3g} s. The score is the speed-up over that.")
        if not result["isolated"] and seconds < _SHORTEST_COMMAND_SECONDS:
            lines.append("Starting a process takes most of that, so give the benchmark more work.")
    elif result["seed_score"] is not None:
        lines.append(f"Today it scores {result['seed_score']:.10g}.")
    if not result["isolated"]:
        lines.append(
            "Tests run in one process with the code, which could fool them: read the winner."
        )
    return "\n".join([*lines, f"Next: harness start {shlex.quote(str(to))}"])


@click.command("import")
@click.argument(
    "source", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--to", required=True, type=click.Path(path_type=Path), help="The new problem's folder."
)
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The task's YAML file. By default, config.yaml or else the first.",
)
@click.option(
    "--size", type=click.IntRange(1), help="For AlgoTune: n. By default, the published one."
)
@click.option("--require", multiple=True, metavar="PACKAGE", help="A package that the task needs.")
@click.option(
    "--accept-weaker",
    is_flag=True,
    help="If the candidate cannot be kept apart from the evaluator, run the two in one sandbox.",
)
@sandbox_option
@json_option
def import_(
    source: Path,
    to: Path,
    config: Path | None,
    size: int | None,
    require: tuple[str, ...],
    accept_weaker: bool,
    sandbox: bool | None,
    as_json: bool,
) -> None:
    """Make a problem from DIR, a task of OpenEvolve, ShinkaEvolve, AlgoTune or Frontier-CS.

    \b
    harness import openevolve/examples/circle_packing --to packing
    harness import AlgoTune/AlgoTuneTasks/svd --to svd
    harness import Frontier-CS/algorithmic/problems/27 --to grid
    """
    folder, confined = to.resolve(), sandbox is not False
    has_evaluator = any((source / name).is_file() for name in EVALUATORS.values())
    if (source / algotune.DESCRIPTION).is_file() and not has_evaluator:
        _refuse_unused("AlgoTune", config=config)
        done = algotune.import_task(source, folder, size, require, confined)
    elif (source / frontier.DESCRIPTION).is_file() and not has_evaluator:
        _refuse_unused("Frontier-CS", config=config, size=size, require=require)
        done = frontier.import_task(source, folder, confined)
    else:
        _refuse_unused("OpenEvolve or ShinkaEvolve", size=size)
        done = openevolve.import_task(source, folder, config, require, accept_weaker, confined)
    seed = {"verdict": done.seed.kind, "score": done.seed.score, "reason": done.seed.reason}
    result = {"problem": str(folder), **vars(done), "isolated": not done.obstacle, "seed": seed}
    emit(result, as_json, lambda _: _import_text(done, to))


def _refuse_unused(tool: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise UserError(f"--{name}", f"a task of {tool} has no use for it", "Leave it out")


def _import_text(done: Imported, to: Path) -> str:
    seed = done.seed
    lines = [
        f"Wrote {to}, with the settings of {done.config}." if done.config else f"Wrote {to}.",
        f"Weaker guarantee: a candidate could fake its score, since {done.obstacle}."
        if done.obstacle
        else "The candidate runs apart from the evaluator.",
        f"The seed does not score ({seed.kind}): {seed.reason}"
        if seed.score is None
        else f"The seed scores {seed.score:.10g}.",
    ]
    if done.mean_of:
        lines.append(
            f"With no combined_score, it ranks by the mean of {', '.join(done.mean_of)}. "
            "To rank by one of them, set objective.metric."
        )
    if not done.has_statement:
        lines.append(f"The task has no statement: describe it in {to / 'problem.md'}.")
    return "\n".join([*lines, f"Next: harness start {shlex.quote(str(to))}"])
