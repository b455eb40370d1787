"""Reading a run: `status`, `runs`, `attempts`, `lineages`, `show`, `diff`, `logs`."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from harness import events
from harness.commands.common import (
    artifact_name,
    complete_run,
    emit,
    every_run,
    json_option,
    run_argument,
)
from harness.errors import UserError, suggestion, writing
from harness.model import SEED
from harness.search import fold
from harness.search.state import Attempt
from harness.store.runs import StoredRun, find_run, open_run, run_names
from harness.ui import listings, sessions, text, views
from harness.ui.progress import Narrator, judged
from harness.ui.summary import summary
from harness.ui.text import on_split, page, paint_diff
from harness.ui.transcript import as_lines, conversation

_POLL_SECONDS = 0.25


@click.command()
@run_argument
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a column for each metric.")
@click.option("--pareto", is_flag=True, help="List only the front of objective.pareto, best first.")
@json_option
def attempts(run: str | None, pareto: bool, as_csv: bool, as_json: bool) -> None:
    """List the attempts of RUN, by default the latest.

    \b
    harness attempts
    harness attempts circle_packing-1 --csv > attempts.csv
    """
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    state = (stored := open_run(run)).state
    if pareto and not state.manifest.objective.pareto:
        remedy = "Set it in the manifest, such as  pareto: {size: minimize}"
        raise UserError(stored.name, "the run has no objective.pareto", remedy)
    found = views.pareto(state) if pareto else views.attempts(stored)
    metrics = list(state.manifest.objective.pareto) if pareto else []
    title = on_split(state.manifest).strip() or "score"

    def rows() -> list[views.View]:
        """With those that have no verdict yet."""
        is_running = views.run_state(stored) == "running"
        every = ({"attempt": each} for each in state.attempts if each != SEED)
        return [
            views.attempt_row(state, state.attempts[each["attempt"]], is_running) | each
            for each in (found if pareto else every)
        ]

    if as_csv:
        listings.write_csv(found, sys.stdout)
    else:
        _page(found, as_json, lambda _: listings.attempts(rows(), metrics, title))


@click.command()
@run_argument
@json_option
def lineages(run: str | None, as_json: bool) -> None:
    """Draw the lineages of RUN as a tree. Each is the git branch lineage/NAME.

    \b
    harness lineages
    """
    state = (stored := open_run(run)).state
    best = state.best.number if state.best else None
    every = (views.lineage(state, each) for each in state.lineages.values())
    seed_score, on = state.seed.reported_score, on_split(state.manifest)
    _page(
        views.lineages(stored),
        as_json,
        lambda _: listings.lineages(list(every), seed_score, best, on),
    )


@click.command()
@click.argument("words", nargs=-1, metavar="[RUN] [ATTEMPT]", shell_complete=complete_run)
@click.option(
    "--artifacts",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Instead, save what the evaluator kept of it, such as a picture, in this folder.",
)
@json_option
def show(words: tuple[str, ...], folder: Path | None, as_json: bool) -> None:
    """Show one ATTEMPT of RUN, with its diff, prompt and transcript.

    ATTEMPT is a number, `seed`, `best` (the default), or a lineage, which stands for its best.
    `orchestrator:3` is the session that decided generation 3.

    \b
    harness show circle_packing-1 7
    harness show best --artifacts pictures
    """
    run, names = _run_and_names(words, most=1)
    name = names[0] if names else "best"
    sessions = run.state.orchestrations.items()
    deciding = {f"orchestrator:{each.assignment.generation}": key for key, each in sessions}
    number = deciding.get(name) or _attempt_named(run, name)
    if folder:
        with writing(folder, "--artifacts"):
            written = _save_artifacts(run, run.attempt(number), folder)
        emit(written, as_json, lambda _: "\n".join(written) or f"Attempt {number} has none.")
    else:
        _page(views.attempt_in_full(run, number), as_json, listings.attempt)


@click.command()
@click.argument("words", nargs=-1, metavar="[RUN] [FROM] [TO]", shell_complete=complete_run)
@click.option("--stat", is_flag=True, help="Count the changed lines of each file instead.")
@json_option
def diff(words: tuple[str, ...], stat: bool, as_json: bool) -> None:
    """Compare two programs of RUN: each an attempt's number, a lineage, `seed` or `best`.

    Given one, it shows what that attempt or lineage changed. Given none, the seed and the best.

    \b
    harness diff
    harness diff 7
    harness diff circle_packing-1 02-grid best
    """
    run, names = _run_and_names(words, most=2)
    names = names or ["best"]
    after = _attempt_named(run, names[-1])
    before = _attempt_named(run, names[0]) if len(names) == 2 else _origin(run, names[0], after)
    for number in (before, after):
        if not (run.attempt(number).verdict or run.attempt(number).commit):
            raise UserError(run.name, f"attempt {number} is not judged yet", "Wait for it")
    changes = views.diff(run, before, after, *["--stat"] * stat)
    if changes or as_json:
        result = {"run": run.name, "from": before, "to": after, "diff": changes}
        _page(result, as_json, lambda _: paint_diff(changes))
    else:
        click.echo(f"Attempts {before} and {after} have the same program.", err=True)


def _page(value: Any, as_json: bool, as_lines: Callable[[Any], Iterable[str]]) -> None:
    if as_json:
        click.echo(json.dumps(value))
    else:
        page(as_lines(value))


def _save_artifacts(run: StoredRun, attempt: Attempt, folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    written: list[str] = []
    for name, content in views.artifacts(run, attempt).items():
        plain = artifact_name(name)
        while (folder / plain).exists() and (folder / plain).read_bytes() != content:
            plain = f"{attempt.number}-{plain}"
        (folder / plain).write_bytes(content)
        written.append(str(folder / plain))
    return written


def _run_and_names(words: tuple[str, ...], most: int) -> tuple[StoredRun, list[str]]:
    if len(words) > most + 1:
        raise click.UsageError(f"Got unexpected extra argument ({words[most + 1]})")
    if len(words) > most or (words and words[0] in run_names()):
        return open_run(words[0]), list(words[1:])
    return open_run(None), list(words)


def _attempt_named(run: StoredRun, name: str) -> int:
    state = run.state
    if name.isdecimal() and len(name) < 20:
        return run.attempt(int(name)).number
    if name in ("seed", "best"):
        return state.best.number if name == "best" and state.best else SEED
    if lineage := state.lineages.get(name.removeprefix("lineage/")):
        return (lineage.tip or lineage.attempts[0]).number
    choices = ["seed", "best", *run_names(), *list(state.lineages)[-50:]]
    cause = f"{name} is not a run, an attempt or a lineage"
    raise UserError(run.name, cause, suggestion(name, choices))


def _origin(run: StoredRun, name: str, number: int) -> int:
    if name == "best" or number == SEED:
        return SEED
    lineage = run.state.lineages.get(name.removeprefix("lineage/"))
    return (lineage.attempts[0] if lineage else run.attempt(number)).assignment.parent


@click.command()
@run_argument
@json_option
def status(run: str | None, as_json: bool) -> None:
    """Say how RUN stands, by default the latest.

    \b
    harness status
    harness status circle_packing-1 --json
    """
    emit(views.status(open_run(run)), as_json, summary)


@click.command()
@json_option
def runs(as_json: bool) -> None:
    """List the runs, oldest first.

    \b
    harness runs
    """
    emit([views.status(run) for run in every_run()], as_json, _runs_text)


def _runs_text(runs: list[views.View]) -> str:
    rows = (
        (
            each["run"],
            "stopped" if each["stopped"] else each["state"],
            each["attempts"],
            text.number(each["best"] and each["best"]["score"]) + each["on"],
            text.spend(**each["spend"], unpriced=each["unpriced_sessions"]),
        )
        for each in runs
    )
    return text.table(("run", "state", "attempts", "best", "spend"), rows)


@click.command()
@click.argument("words", nargs=-1, metavar="[RUN] [ATTEMPT]", shell_complete=complete_run)
@click.option("--follow", "-f", is_flag=True, help="Keep printing until it ends.")
@json_option
def logs(words: tuple[str, ...], follow: bool, as_json: bool) -> None:
    """Print a line for each thing that has happened in RUN, or the session of one ATTEMPT.

    \b
    harness logs --follow
    harness logs --follow 7
    """
    run, names = _run_and_names(words, most=1)
    if names:
        lines = _session(run, _attempt_named(run, names[0]), follow)
    else:
        lines = _story(find_run(run.name), follow)
    entries = []
    for at, line in lines:
        if as_json:
            entries.append({"time": at, "line": line})
        if follow or not as_json:
            stamp = "" if names else f"{datetime.fromtimestamp(at):%F %T}  "
            click.echo(f"{stamp}{text.inert(line)}", err=as_json)
    if as_json:
        click.echo(json.dumps(entries))


def _story(run: StoredRun, follow: bool) -> Iterator[tuple[float, str]]:
    narrator = Narrator(run.state)
    while True:
        # Asked first, so that the driver's last events are read after it has gone.
        goes_on = follow and run.has_driver()
        for event, at in run.journal.new_events():
            fold.apply(run.state, event, at)
            yield from ((at, line) for line in _milestone(event) or narrator.lines(event))
        if not goes_on:
            return
        time.sleep(_POLL_SECONDS)


def _session(run: StoredRun, number: int, follow: bool) -> Iterator[tuple[float, str]]:
    """Its conversation, with a line whenever its state, spend or evaluations change."""
    printed, last = Counter[str](), None
    while True:
        is_running = views.run_state(run.refresh()) == "running"
        attempt, now = run.state.work(number), time.time()
        goes_on = follow and is_running and number in run.state.pending
        steps = conversation(sessions.prompt_and_transcript(run, attempt)[1])
        if goes_on and not attempt.session and steps and steps[-1].kind == "says":
            steps.pop()  # It may be in mid-sentence.
        # By count and not by place: a stored transcript has standard error after the rest.
        seen = Counter[str]()
        for line in as_lines(steps):
            seen[line] += 1
            if seen[line] > printed[line]:
                yield now, line
        printed |= seen
        own = [each for each in sessions.pending(run, is_running) if each["attempt"] == number]
        news = [[each[key] for key in ("state", "usd", "tokens", "evaluations")] for each in own]
        if news != last:
            yield now, f"[{sessions.line(own[0]) if own else judged(run.state, attempt)}]"
        last = news
        if not goes_on:
            return
        time.sleep(2 * _POLL_SECONDS)


def _milestone(event: events.Event) -> list[str]:
    """`start` and `resume` say these in their own way."""
    match event:
        case events.RunStarted(settings):
            return [f"run started with {text.one_line(', '.join(settings.agents), 200)}"]
        case events.RunEnded(state, reason):
            return [f"run {state}: {text.one_line(reason, 400)}"]
    return []
