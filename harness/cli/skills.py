"""`skills`."""

from pathlib import Path

import click

from harness.cli.common import emit, json_option
from harness.problem import find_problem
from harness.skills import read_skills
from harness.ui import text

_KEYS = ("name", "role", "origin", "path")


@click.command()
@click.argument("problem")
@json_option
def skills(problem: str, as_json: bool) -> None:
    """List the skills that apply to PROBLEM, and where each comes from.

    Strategies are listed in the order in which lineages get them.
    """
    found = read_skills(Path.cwd(), find_problem(problem))
    listed = [
        {key: str(getattr(each, key)) for key in (*_KEYS, "description")}
        for each in (*found.directives, *found.strategies.values(), *found.operators.values())
    ]
    emit(
        listed,
        as_json,
        lambda rows: text.table(_KEYS, ([row[key] for key in _KEYS] for row in rows)),
    )
