"""`status` and `runs`."""

import gc

import click

from harness.cli.common import emit, json_option, run_argument
from harness.store.runs import StoredRun, open_run, run_names
from harness.ui import text, views


def read_once(name: str | None) -> StoredRun:
    """For a command that prints and exits: collecting garbage would add a fifth to its time."""
    gc.disable()
    return open_run(name)


@click.command()
@run_argument
@json_option
def status(run: str | None, as_json: bool) -> None:
    """Say how RUN stands, by default the latest.

    \b
    harness status
    harness status circle_packing-1 --json
    """
    emit(views.status(read_once(run)), as_json, text.summary)


@click.command()
@json_option
def runs(as_json: bool) -> None:
    """List the runs, oldest first.

    \b
    harness runs
    """
    emit([views.status(open_run(name)) for name in run_names()], as_json, _table)


def _table(runs: list[views.View]) -> str:
    rows = (
        (
            each["run"],
            each["state"],
            each["attempts"],
            text.number(each["best"] and each["best"]["score"]),
            text.spend(**each["spend"], unpriced=each["unpriced_sessions"]),
        )
        for each in runs
    )
    return text.table(("run", "state", "attempts", "best", "spend"), rows)
