"""What commands share: options, output, and reading what the user names."""

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from harness.errors import Fault, UserError
from harness.folder import Folder
from harness.problem.contents import Problem
from harness.problem.edits import EditRules, Submission
from harness.sandbox import sandbox
from harness.search.state import Attempt
from harness.store.database import DB_VARIABLE, wipe_from_command_line
from harness.store.runs import StoredRun, open_run, run_names
from harness.ui.text import inert


def complete_run(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    return [name for name in run_names() if name.startswith(start)]


def _choose_sandbox(
    context: click.Context, option: click.Parameter, name: str | None
) -> bool | None:
    """Gives whether to confine. The back end goes by its variable, to every sandbox and helper."""
    if name not in (None, "none"):
        os.environ[sandbox.VARIABLE] = name if name in sandbox.BACKENDS else "auto"
    return None if name is None else name != "none"


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
run_argument = click.argument("run", required=False, shell_complete=complete_run)
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a key of the manifest."
)
sandbox_option = click.option(
    "--sandbox",
    type=click.Choice(["auto", *sandbox.BACKENDS, "none", "on"]),
    metavar=f"[auto|{'|'.join(sandbox.BACKENDS)}|none]",
    callback=_choose_sandbox,
    help="How to confine agents and candidates. With none, they can do all that you can.",
)
split_option = partial(
    click.option,
    "--split",
    type=click.Choice(["train", "validation", "holdout"], case_sensitive=False),
)
answer_option = partial(
    click.option, "--answer", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
attempt_option = click.option("--attempt", type=int, help="By default, the best.")
generations_option = click.option("--generations", type=int, help="Sets budget.generations.")
population_option = click.option("--population", type=int, help="Sets search.population.")


def shorthands(generations: int | None, population: int | None) -> tuple[str, ...]:
    """Those two options, as values of `--set`."""
    values = {"budget.generations": generations, "search.population": population}
    return tuple(f"{key}={value}" for key, value in values.items() if value is not None)


def emit(value: Any, as_json: bool, as_text: Callable[[Any], str]) -> None:
    click.echo(json.dumps(value) if as_json else inert(as_text(value)))


def tell(line: str) -> None:
    """On standard error, so that `--json` still prints one value."""
    click.echo(inert(line), err=True)


def every_run() -> Iterator[StoredRun]:
    """Oldest first. One that cannot be opened must not hide the others."""
    for name in run_names():
        try:
            yield open_run(name)
        except (UserError, Fault) as error:
            tell(f"Left out: {error}")


def chosen_attempt(run: StoredRun, number: int | None) -> Attempt:
    """Of `--attempt`."""
    if (attempt := run.state.best if number is None else run.made(number)) is None:
        remedy = "Resume the run, or choose an attempt with --attempt"
        raise UserError(run.name, "nothing has scored yet", remedy)
    return attempt


def read_workspace(workspace: Path, problem: Problem) -> Submission:
    """Of `--workspace`: by the rules for an agent's edits. It says what they leave out."""
    folder = Folder(workspace)
    folder.expect(problem.seed)
    read = EditRules(problem).read(folder, {})
    for notice in read.notices:
        tell(notice)
    return read


def artifact_name(name: str) -> str:
    """For a file. An evaluator may give an artifact any name, such as `..`."""
    return re.sub(r"[^\w.-]+", "_", name)[-60:].lstrip(".-") or "artifact"


def _use_database(context: click.Context, parameter: click.Parameter, url: str | None) -> None:
    if url is not None:
        os.environ[DB_VARIABLE] = url
        wipe_from_command_line(url)


DB_OPTION = click.Option(
    ["--db"],
    metavar="URL",
    is_eager=True,
    expose_value=False,
    callback=_use_database,
    help=f"The PostgreSQL database that holds the runs. Default: ${DB_VARIABLE}, else SQLite.",
)
