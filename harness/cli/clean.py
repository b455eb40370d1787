"""`clean`."""

import click

from harness.cli.common import emit, json_option, run_argument
from harness.errors import UserError
from harness.run.cleaning import Cleaned, clean_run, delete_run
from harness.store.runs import run_names


@click.command()
@run_argument
@click.option("--delete", is_flag=True, help="Remove RUN itself, with all its results, for good.")
@json_option
def clean(run: str | None, delete: bool, as_json: bool) -> None:
    """Free the scratch space of RUN, by default of all runs. Results and unsaved work stay.

    \b
    harness clean
    harness clean circle_packing-1 --delete
    """
    if not delete:
        done = [clean_run(name) for name in ([run] if run else run_names())]
    elif run:
        done = [delete_run(run)]
    else:
        raise UserError("--delete", "no run is named", "Write: harness clean RUN --delete")
    emit([each._asdict() for each in done], as_json, lambda _: _lines(done))


def _lines(done: list[Cleaned]) -> str:
    lines = (
        f"{each.run}: {each.freed_bytes / 1e6:.1f} MB freed{f'; {each.note}' if each.note else ''}"
        for each in done
    )
    return "\n".join(lines) or "There are no runs here."
