"""`apply`."""

from pathlib import Path

import click

from harness.cli.common import emit, json_option, run_argument
from harness.store.applying import apply_attempt
from harness.store.runs import open_run


@click.command()
@run_argument
@click.option("--attempt", type=int, help="By default, the best.")
@click.option(
    "--to", type=click.Path(file_okay=False, path_type=Path), help="By default, the seed's folder."
)
@json_option
def apply(run: str | None, attempt: int | None, to: Path | None, as_json: bool) -> None:
    """Write the winning program of RUN to a folder. Local edits are never overwritten.

    \b
    harness apply --to best
    """
    written = [str(path) for path in apply_attempt(open_run(run), attempt, to)]
    emit(
        written,
        as_json,
        lambda paths: "\n".join(f"wrote {path}" for path in paths) or "Nothing to change.",
    )
