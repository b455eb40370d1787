"""The commands that lead a run by hand, whether or not a driver is at work, and `wait`."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from harness.agents.registry import find_agent
from harness.commands.common import (
    emit,
    json_option,
    read_workspace,
    run_argument,
    tell,
)
from harness.errors import UserError, some, suggestion
from harness.events import Steered
from harness.model import ANSWER, SEED, Blobs, Changes, File, Spawn, storable
from harness.problem.load import private_paths, read_answer
from harness.problem.trees import looks_like_credential
from harness.run.driver import Recorder
from harness.run.resume import stored_problem
from harness.search import schedule
from harness.search.spawn import MAX_CHARACTERS, check, read_operators
from harness.search.state import Lineage
from harness.store.journal import pack
from harness.store.runs import StoredRun, open_run, run_names
from harness.ui import text, views
from harness.ui.progress import describe_steering
from harness.ui.summary import summary

_POLL_SECONDS = 0.1
_PLANNING_SECONDS = 10  # A driver plans a request at its next step, unless the seed is unscored.
_SEEN = "seen.json"  # In the run's folder: the verdicts that `wait` has printed.


def steer(run: StoredRun, request: Steered, blobs: Blobs | None = None) -> int:
    """Gives the request's number."""
    _check(run, request)
    number = run.journal.post(request, blobs or {})
    if not run.has_driver():
        with run.driving():
            recorder = Recorder(run, lambda event: None)
            recorder.branches.rebuild()
            recorder.take_requests()
    return number


def _check_spawn(run: StoredRun, asked: Spawn) -> None:
    state, settings = run.state, run.state.settings
    check(state, asked, read_operators(state), len(state.spawns), any_agent=True)
    if asked.agent and asked.agent not in settings.every_agent:
        find_agent(asked.agent, state.manifest).check()


def _check(run: StoredRun, request: Steered) -> None:
    action, subject = request.action, request.subject
    if len(request.text) > MAX_CHARACTERS:
        cause = f"the text is longer than {MAX_CHARACTERS} characters"
        raise UserError(run.name, cause, "Put it in a skill file instead")
    if action == "say" and not request.text.strip():
        raise UserError(run.name, "there is nothing to say", "Give some text")
    if action == "withdraw" and subject not in map(str, run.state.said):
        cause = f"nothing that was said has the number {subject}"
        raise UserError(run.name, cause, f"See: harness status {run.name}")
    if action in ("stop", "halt") and not run.has_driver():
        raise UserError(run.name, "the run is not running", f"See: harness status {run.name}")
    if action == "revoke" and run.attempt(int(subject)).number == SEED:
        raise UserError(run.name, "the seed cannot be revoked", "Start a new run")
    if action == "prune":
        _lineage(run, subject)
    if action == "revive":
        _check_revival(run, subject)
    if request.spawn:
        _check_spawn(run, request.spawn)


def _check_revival(run: StoredRun, subject: str) -> None:
    if subject.isdecimal() and len(subject) < 20 and subject not in run.state.lineages:
        if not run.state.is_doubted(run.attempt(int(subject))):
            cause = f"attempt {subject} was not rejected"
            raise UserError(run.name, cause, "To revive a pruned lineage, give its name")
        return
    lineage = _lineage(run, subject)
    has_rejection = any(map(run.state.is_doubted, lineage.attempts))
    if not has_rejection and (lineage.state == "disqualified" or not lineage.best):
        cause = f"{subject} was disqualified, or has no attempt that ranks"
        raise UserError(run.name, cause, "Choose another lineage")


def _lineage(run: StoredRun, name: str) -> Lineage:
    if name not in (lineages := run.state.lineages):
        raise UserError(run.name, f"there is no lineage {name}", suggestion(name, lineages))
    return lineages[name]


def _run_then(name: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Click cannot put an optional argument before a required one."""

    def split(context: click.Context, _: object, words: tuple[str, ...]) -> tuple[str | None, str]:
        if len(words) > 2:
            raise click.UsageError(f"Give [RUN] {name}, with {name} in quotes if it has spaces.")
        return (words[0] if len(words) == 2 else None), words[-1]

    return click.argument("words", nargs=-1, required=True, metavar=f"[RUN] {name}", callback=split)


def _run_and_text(words: tuple[str | None, str], usage: str) -> tuple[str | None, str]:
    if words[0] is None and words[1] in run_names():
        raise UserError(words[1], "this is a run's name", f"Add your words: harness {usage}")
    return words[0], storable(words[1])


def _send(name: str | None, request: Steered, as_json: bool) -> None:
    steer(run := open_run(name), request)
    result = {"run": run.name, "action": request.action, "subject": request.subject}
    words = describe_steering(request)
    if request.action == "stop":
        at_work = text.count(len(run.state.in_session), "session")
        words += f".\nIt has {at_work} at work. To wait for the end: harness wait {run.name}"
    emit(result, as_json, lambda _: f"{run.name}: {words}")


@click.command()
@_run_then("TEXT")
@click.option("--withdraw", is_flag=True, help="TEXT is the number that `status` gives it.")
@json_option
def say(words: tuple[str | None, str], withdraw: bool, as_json: bool) -> None:
    """Add TEXT to the prompt of every session that starts from now on.

    \b
    harness say "Try putting a small circle in each corner."
    harness say --withdraw 1
    """
    if withdraw:
        _send(words[0], Steered("withdraw", words[1]), as_json)
        return
    name, said = _run_and_text(words, 'say RUN "TEXT"')
    _send(name, Steered("say", text=said), as_json)


@click.command()
@run_argument
@click.option("--now", is_flag=True, help="Interrupt the sessions at work, as Ctrl-C does.")
@json_option
def stop(run: str | None, now: bool, as_json: bool) -> None:
    """End RUN once the sessions at work have finished. `resume` goes on with it.

    \b
    harness stop
    """
    _send(run, Steered("halt" if now else "stop"), as_json)


@click.command()
@_run_then("LINEAGE")
@json_option
def prune(words: tuple[str | None, str], as_json: bool) -> None:
    """Give LINEAGE no further attempts. Its branch is kept.

    \b
    harness prune 02-grid
    """
    lineage = words[1].removeprefix("lineage/")
    _send(words[0], Steered("prune", lineage, "the user pruned it"), as_json)


@click.command()
@_run_then("LINEAGE")
@json_option
def revive(words: tuple[str | None, str], as_json: bool) -> None:
    """Give a pruned LINEAGE another attempt, and overrule any rejection in it.

    An attempt's number overrules the rejection of that attempt alone.

    \b
    harness revive 02-grid
    harness revive 7
    """
    _send(words[0], Steered("revive", words[1].removeprefix("lineage/")), as_json)


@click.command()
@click.argument("run")
@click.argument("attempt", type=int)
@click.option("--reason", default="the user revoked it", help="Later prompts carry it.")
@json_option
def revoke(run: str, attempt: int, reason: str, as_json: bool) -> None:
    """Take ATTEMPT and its descendants out of the ranking of RUN. The history is kept.

    \b
    harness revoke circle_packing-1 7 --reason "It exploits a gap in the evaluator."
    """
    _send(run, Steered("revoke", str(attempt), storable(reason)), as_json)


@click.command()
@_run_then("IDEA")
@click.option(
    "--from",
    "parents",
    type=int,
    multiple=True,
    metavar="N",
    help="The attempt to build on: by default the best. 0 is the seed, and two make a crossover.",
)
@click.option("--operator", default="", help="By default, the one that suits the parents.")
@click.option("--agent", default="", help="By default, one of the run's.")
@json_option
def spawn(
    words: tuple[str | None, str],
    parents: tuple[int, ...],
    operator: str,
    agent: str,
    as_json: bool,
) -> None:
    """Plan one attempt of RUN that tries IDEA, within the run's budget.

    \b
    harness spawn "Start from a hexagonal grid."
    harness spawn --from 3 --from 5 "Use the layout of 3 with the solver of 5."
    """
    name, idea = _run_and_text(words, 'spawn RUN "IDEA"')
    _request(open_run(name), Spawn(idea, parents, operator.lower(), agent), {}, as_json)


@click.command()
@run_argument
@click.option(
    "--workspace",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that holds the whole program.",
)
@click.option(
    "--from", "parent", default=0, metavar="N", help="What it was made from: by default the seed."
)
@click.option("--summary", "words", default="", help="What it does. Later prompts carry it.")
@json_option
def submit(run: str | None, workspace: Path, parent: int, words: str, as_json: bool) -> None:
    """Enter a program that was written elsewhere as an attempt of RUN.

    It is scored under the same rules as any other, and marked as coming from outside.

    \b
    harness submit --workspace mine --from 3 --summary "Caches the distances."
    """
    stored, blobs = open_run(run), Blobs()
    program = pack(_program_in(workspace, stored), blobs)
    _request(stored, Spawn(storable(words), (parent,), program=program), blobs, as_json)


def _program_in(workspace: Path, run: StoredRun) -> Changes:
    problem, source = stored_problem(run), Path(run.state.settings.source)
    root = workspace.resolve()
    changes, breach, *_ = read_workspace(workspace, problem)
    if breach and breach.limit:
        raise UserError(workspace, str(breach.reason), "Submit a smaller program")
    # A checkout may hold the problem's hidden data or a key, and agents read what is submitted.
    places = (each.resolve() for each in private_paths(source, problem.manifest, Path.cwd()))
    within = [each for each in places if not root.is_relative_to(each)]
    private = [
        path
        for path, file in changes.items()
        if file and path not in problem.seed
        if any(map((root / path).is_relative_to, within))
        or looks_like_credential(path, file.content)
    ]
    if private:
        tell(f"Credentials and files of the problem were left out: {some(private)}")
    if problem.manifest.objective.record and (root / ANSWER).is_file():
        changes = {**changes, ANSWER: File(read_answer(root / ANSWER, problem.manifest))}
    return {path: file for path, file in changes.items() if path not in private}


def _request(run: StoredRun, spawn: Spawn, blobs: Blobs, as_json: bool) -> None:
    request, state = steer(run, Steered("spawn", spawn=spawn), blobs), run.state
    deadline = time.monotonic() + _PLANNING_SECONDS
    while request not in run.refresh().state.spawned:
        if time.monotonic() > deadline or state.stopping or not run.has_driver():
            break
        time.sleep(_POLL_SECONDS)
    if isinstance(number := state.spawned.get(request), str):
        raise UserError(run.name, number, f"See: harness status {run.name}")
    result = {"run": run.name, "action": "submit" if spawn.program else "spawn", "attempt": number}
    if number:
        planned = state.attempts[number].assignment
        line = f"attempt {number} planned: {planned.operator} in {planned.lineage}"
    elif run.has_driver() and not state.stopping:
        line = "it is planned once the seed has been measured"
    else:
        line = f"it is planned when the run goes on: harness resume {run.name}"
    emit(result, as_json, lambda _: f"{run.name}: {line}")


@click.command()
@run_argument
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=float("inf"),
    metavar="SECONDS",
    help="Return after this long, even if work goes on.",
)
@json_option
def wait(run: str | None, timeout: float, as_json: bool) -> None:
    """Return when RUN has nothing planned or at work, and print what is new since the last wait.

    Exits 1 if the run has failed.

    \b
    harness wait --timeout 100
    """
    stored, deadline = open_run(run), time.monotonic() + timeout
    while (is_busy := _is_busy(stored)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    result = views.status(stored.refresh()) | {"busy": is_busy, "new": _unseen(stored)}
    emit(result, as_json, _news)
    sys.exit(result["state"] == "failed")


def _is_busy(run: StoredRun) -> bool:
    if not run.has_driver():
        return False
    state = run.refresh().state
    if state.stopping:
        return True
    requests = run.journal.requests(after=state.last_request)
    return bool(requests) or not schedule.is_idle(state, time.time())


def _unseen(run: StoredRun) -> list[views.View]:
    """An attempt is new again if its verdict has changed, as by a review."""
    attempts, seen = views.attempts(run), {}
    with suppress(OSError, ValueError):
        seen = json.loads((run.folder / _SEEN).read_text())
    with suppress(OSError):  # Whoever may only read the run is told of all its attempts.
        verdicts = {each["attempt"]: each["verdict"] for each in attempts}
        (run.folder / _SEEN).write_text(json.dumps(verdicts))
    return [each for each in attempts if seen.get(str(each["attempt"])) != each["verdict"]]


def _news(result: views.View) -> str:
    rows = [
        (
            *(each[key] for key in ("attempt", "lineage", "verdict")),
            text.number(each["score"]),
            text.one_line(each["reason"] or each["summary"], 200),
        )
        for each in result["new"]
    ]
    header = ("attempt", "lineage", "verdict", "score", "reason or summary")
    news = text.table(header, rows) if rows else "No new verdict."
    more = "\nWork goes on: wait again." * result["busy"]
    return f"{news}{more}\n\n{summary(result)}"
