"""`clean`: frees the disk space of runs that are not running."""

import os
from pathlib import Path
from typing import NamedTuple

import click

from harness.commands.common import emit, json_option, run_argument
from harness.errors import Fault, UserError
from harness.files import remove
from harness.run.resume import clear_scratch
from harness.store import scratch
from harness.store.runs import StoredRun, find_run, run_names

_COPIES = ("slot-*/copy*", "slot-*/r0*", "slot-*/evaluator-tmp", "builds", "problem", "public")


class Cleaned(NamedTuple):
    run: str
    freed_bytes: int = 0
    note: str | None = None


def clean_run(name: str) -> Cleaned:
    run = find_run(name)
    scratches = _scratches(run)  # Listed first: a driver that starts has a new one.
    if run.has_driver():
        return Cleaned(name, note="it is running")
    if not (before := _size(run.scratches, *scratches)):
        return Cleaned(name)
    # These are made again at will. They go first, as taking the lease needs some room on the disk.
    for path in [path for folder in scratches for each in _COPIES for path in folder.glob(each)]:
        remove(path)
    with run.driving():
        if not (unsaved := len(run.state.in_session)):
            clear_scratch(run)
    note = f"the files of {unsaved} interrupted sessions stay until `harness resume`"
    return Cleaned(name, before - _size(run.scratches, *scratches), note if unsaved else None)


def _clean_if_able(name: str) -> Cleaned:
    """One run that cannot be read must not keep the others from being cleaned."""
    try:
        return clean_run(name)
    except (UserError, Fault) as error:
        return Cleaned(name, note=str(error))


def delete_run(name: str) -> Cleaned:
    run = find_run(name)
    before = _size(run.folder, *_scratches(run))
    with run.journal.lease.held():
        run.journal.erase()
        for link in run.scratch_links():
            scratch.discard(link)
        remove(run.folder)
    return Cleaned(name, before, "it is deleted")


def _scratches(run: StoredRun) -> list[Path]:
    return [each.resolve() for each in run.scratch_links() if scratch.is_own(each)]


def _size(*folders: Path) -> int:
    found = (each for folder in folders for each in os.walk(folder))
    paths = {f"{place}/{name}" for place, _, names in found for name in (".", *names)}
    return sum(os.lstat(path).st_blocks * 512 for path in paths)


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
        done = [clean_run(run)] if run else [_clean_if_able(name) for name in run_names()]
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
