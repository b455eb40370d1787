"""`ui` and `report`."""

import os
import sys
import webbrowser
from functools import partial
from pathlib import Path
from threading import Thread

import click

from harness.commands.common import (
    emit,
    json_option,
    run_argument,
)
from harness.commands.steer import steer
from harness.errors import writing
from harness.store.runs import open_run, run_names
from harness.ui import comparison, page, paper
from harness.ui.server import Dashboard, Server


@click.command()
@run_argument
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@click.option(
    "--open/--no-open",
    "opens",
    default=None,
    help="Whether to open a browser. By default it does, from a terminal on a desktop.",
)
@json_option
def ui(run: str | None, port: int, opens: bool | None, as_json: bool) -> None:
    """Serve a live dashboard of RUN, by default the latest, on this machine only.

    RUN may also name a comparison.

    \b
    harness ui
    harness ui circle_packing-1 --port 8765 --no-open
    """
    if folder := _comparison(run):
        name, dashboard = folder.name, Server(partial(paper.page, folder, live=True), port)
    else:
        stored = open_run(run)
        name, dashboard = stored.name, Dashboard(stored, partial(steer, stored), port)
    result = {"run": name, "url": dashboard.url, "port": dashboard.port}
    emit(result, as_json, lambda _: f"{name} is at {dashboard.url}")
    click.echo("Ctrl-C ends the dashboard, and leaves the run alone.", err=True)
    if _is_on_a_desktop() if opens is None else opens:
        Thread(target=webbrowser.open, args=[dashboard.url_for_one_use()], daemon=True).start()
    dashboard.serve()


@click.command()
@run_argument
@click.option(
    "--to",
    "--output",
    "-o",
    "target",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. By default, report.html in the run's folder.",
)
@click.option("--all", "everything", is_flag=True, help="Hold every attempt of a long run.")
@json_option
def report(run: str | None, target: Path | None, everything: bool, as_json: bool) -> None:
    """Write the dashboard of RUN, by default the latest, as one HTML file that works offline.

    RUN may also name a comparison.

    \b
    harness report
    harness report circle_packing-1 --to packing.html
    """
    if folder := _comparison(run):
        name, html = folder.name, paper.page(folder, live=False)
    else:
        stored = open_run(run)
        name, html, folder = stored.name, page.report(stored, everything), stored.folder
        if target is None:
            stored.make_folder()
    # Not in this folder: it may be a later run's seed, and the report tells of hidden splits.
    target = target or folder / "report.html"
    with writing(target, "--to"):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(html, encoding="utf-8")
    emit({"run": name, "path": str(target.absolute())}, as_json, lambda _: f"Wrote {target}")


def _comparison(name: str | None) -> Path | None:
    """Its folder, unless a run has that name."""
    if name and (comparison.folder_of(name) / comparison.RESULT).is_file():
        return None if name in run_names() else comparison.folder_of(name)
    return None


def _is_on_a_desktop() -> bool:
    has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    return bool(has_screen) and sys.stdout.isatty()
