"""`problems`, `skills`, `schema` and `completion`: what comes with the product."""

import json
import re
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from harness.commands.common import emit, json_option
from harness.errors import UserError
from harness.manifest import json_schema
from harness.problem.contents import MANIFEST, STATEMENT, is_bundled
from harness.problem.load import bundled_problems, find_problem, missing, read_problem
from harness.problem.parser import parse_manifest
from harness.search.prompt import distil, occasions
from harness.search.skills import read_skills
from harness.store.runs import open_run
from harness.ui import text

_SKILL_COLUMNS = ("name", "role", "origin", "path")


@click.command()
@json_option
def problems(as_json: bool) -> None:
    """List the bundled problems, with what each still needs and how to install it.

    \b
    harness problems
    """
    emit([_problem_row(folder) for folder in bundled_problems().values()], as_json, _problems_text)


def _problem_row(folder: Path) -> dict[str, Any]:
    manifest = parse_manifest((folder / MANIFEST).read_bytes(), folder / MANIFEST)
    statement = " ".join((folder / STATEMENT).read_text("utf-8").split())
    absent = missing(manifest)
    return {
        "name": folder.name,
        "direction": manifest.objective.direction,
        "benchmark": manifest.objective.benchmark,
        "source": manifest.objective.source,
        "missing": absent,
        "install": manifest.requires.install if absent else None,
        "description": re.split(r"(?<=\.) ", statement, maxsplit=1)[0].replace("`", ""),
        "params": manifest.params,
        "variants": [each.model_dump() for each in manifest.variants],
        "path": str(folder),
    }


def _problems_text(rows: list[dict[str, Any]]) -> str:
    table = text.table(
        ("name", "direction", "benchmark", "missing", "description"),
        (
            (
                row["name"],
                row["direction"],
                text.number(row["benchmark"]),
                ", ".join(row["missing"]) or "-",
                text.one_line(row["description"], 80),
            )
            for row in rows
        ),
    )
    waiting: dict[str, list[str]] = {}
    for row in rows:
        if row["install"]:
            waiting.setdefault(row["install"], []).append(row["name"])
    remedies = [f"For {', '.join(names)}:\n  {command}" for command, names in waiting.items()]
    return "\n\n".join([table, *remedies])


@click.command()
@click.argument("problem", required=False)
@click.option("--learn", metavar="RUN", help="Write that run's lessons as a skill.")
@json_option
def skills(problem: str | None, learn: str | None, as_json: bool) -> None:
    """List the skills that apply to PROBLEM, and where each comes from.

    Strategies are listed in the order in which lineages get them. With --learn, the new skill goes
    to the skills/ of PROBLEM if that is your own folder, else to ./skills.

    \b
    harness skills circle_packing
    harness skills --learn circle_packing-1
    """
    folder = find_problem(problem) if problem else Path.cwd()
    if learn is not None:
        skill = _learn(learn, Path.cwd() if is_bundled(folder) else folder)
        return emit(
            skill, as_json, lambda each: f"Wrote {each['path']}. Read it before you rely on it."
        )
    suited = (
        occasions(read_problem(folder).manifest) if problem else ["puzzle", "polish", "breeding"]
    )
    found = read_skills(Path.cwd(), folder, suited)
    for_attempts = (*found.directives, *found.strategies.values(), *found.operators.values())
    listed = [
        {key: str(getattr(each, key)) for key in (*_SKILL_COLUMNS, "description")}
        for each in (*for_attempts, *found.orchestrator)
    ]
    return emit(
        listed,
        as_json,
        lambda rows: text.table(
            _SKILL_COLUMNS, ([row[key] for key in _SKILL_COLUMNS] for row in rows)
        ),
    )


def _learn(name: str, folder: Path) -> dict[str, str]:
    run, wording = open_run(name), read_skills(Path.cwd(), folder)
    state, path = run.state, folder / "skills" / f"lessons-of-{run.name}.md"
    if not (notes := distil(state, wording)):
        raise UserError(run.name, "the run has no lessons yet", "Let it make some attempts first")
    problem = Path(state.settings.source).name
    body = wording.render("learned", notes=notes, attempts=state.judged, problem=problem)
    description = json.dumps(f"What the run {run.name} learned.")
    content = f"---\ndescription: {description}\n---\n{text.inert(body)}"
    if path.exists() and path.read_bytes() != content.encode():
        raise UserError(path, "a different skill of this name exists", "Rename or remove it")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode())
    return {"name": path.stem, "path": str(path), "text": body}


@click.command()
@json_option
def schema(as_json: bool) -> None:
    """Print the JSON Schema of problem.yaml, with which an editor completes and checks keys.

    \b
    harness schema > problem.schema.json
    """
    click.echo(json_schema(), nl=False)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@json_option
@click.pass_context
def completion(context: click.Context, shell: str, as_json: bool) -> None:
    """Print the script that makes Tab complete commands, options and runs in SHELL.

    \b
    eval "$(harness completion bash)"    # in ~/.bashrc; likewise for zsh
    harness completion fish > ~/.config/fish/completions/harness.fish
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(context.find_root().command, {}, "harness", "_HARNESS_COMPLETE").source()
    emit({"shell": shell, "script": script}, as_json, lambda _: script)
