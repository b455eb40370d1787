"""`--db`, for every command that opens a run."""

import os

import click

from harness.store import address


def with_db_option(command: click.Command) -> click.Command:
    if _OPTION not in command.params:
        command.params.append(_OPTION)
    return command


def _use(context: click.Context, parameter: click.Parameter, url: str | None) -> None:
    if url is not None:
        os.environ[address.VARIABLE] = url
        address.wipe_from_command_line(url)


_OPTION = click.Option(
    ["--db"],
    metavar="URL",
    is_eager=True,
    expose_value=False,
    callback=_use,
    help=f"The PostgreSQL database that holds the runs. Default: ${address.VARIABLE}, else SQLite.",
)
