"""`attempts`, `lineages` and `show`."""

import click

from harness.cli.common import emit, json_option, run_argument
from harness.store.runs import open_run
from harness.ui import text, views


@click.command()
@run_argument
@json_option
def attempts(run: str | None, as_json: bool) -> None:
    """List the attempts of RUN, by default the latest."""
    emit(views.attempts(open_run(run)), as_json, _attempts_table)


@click.command()
@run_argument
@json_option
def lineages(run: str | None, as_json: bool) -> None:
    """List the lineages of RUN, by default the latest."""
    emit(views.lineages(open_run(run)), as_json, _lineages_table)


@click.command()
@click.argument("run")
@click.argument("attempt", type=int)
@json_option
def show(run: str, attempt: int, as_json: bool) -> None:
    """Show one ATTEMPT of RUN, with its prompt, transcript and diff."""
    emit(views.attempt_in_full(open_run(run), attempt), as_json, _attempt_text)


def _attempts_table(attempts: list[views.View]) -> str:
    keys = ("attempt", "generation", "lineage", "operator", "verdict")
    rows = (
        [
            *(each[key] for key in keys),
            text.number(each["score"]),
            text.one_line(each["reason"] or each["summary"], 80),
        ]
        for each in attempts
    )
    return text.table([*keys, "score", "reason or summary"], rows)


def _lineages_table(lineages: list[views.View]) -> str:
    rows = (
        (each["branch"], each["state"], text.number(each["best_score"]), each["reason"] or "")
        for each in lineages
    )
    return text.table(("branch", "state", "best", "reason"), rows)


def _attempt_text(attempt: views.View) -> str:
    long = ("prompt", "transcript", "diff")
    facts = [
        f"{key}: {value}"
        for key, value in attempt.items()
        if key not in long and value not in (None, "", [], {})
    ]
    return "\n".join(
        [*facts, *(f"\n=== {key} ===\n{attempt[key]}" for key in long if attempt[key])]
    )
