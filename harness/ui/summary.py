"""The text of `harness status`: what won, why the run stopped, and what to type next."""

from collections import Counter
from textwrap import indent

from harness.ui.sessions import line
from harness.ui.text import against, clock, count, inert, number, one_line, spend, table, waiting
from harness.ui.views import View

_SPLIT_ROWS, _ORCHESTRATIONS, _COMMANDS = 24, 8, 3


def summary(status: View) -> str:
    commands, agents = _commands(status), agent_table(status)
    paragraphs = [
        "\n".join([headline(status), *_result(status)]),
        "\n".join(status["why"]),
        _sessions(status["sessions"]),
        _splits(status["splits"]),
        f"By agent:\n{indent(table(*agents), '  ')}" if agents else "",
        "\n".join(f"Said ({n}): {one_line(each, 200)}" for n, each in status["said"].items()),
        _orchestrations(status["orchestrations"]),
        "\n".join(f"Note: {each}" for each in status["notices"]),
        "\n  ".join(["Next:", *commands]) if commands else "",
    ]
    return inert("\n\n".join(filter(None, paragraphs)))


def headline(status: View) -> str:
    run, state = status["run"], status["state"]
    if state == "running":
        return f"Run {run} is running, in generation {status['generation']}."
    if state == "interrupted":
        return f"Run {run} was interrupted."
    if status["stopped"]:
        return f"Run {run} was stopped by harness stop."
    return f"Run {run} {state}: {status['stop_reason']}"


def is_unfinished(status: View) -> bool:
    """Whether the run has ended before its time."""
    return bool(status["stopped"]) or status["state"] in ("interrupted", "failed")


def caveats(status: View) -> list[str]:
    """What must be read with the best score."""
    if not (best := status["best"]):
        return []
    found = []
    if best["interval"]:
        found.append(
            "noisy: {:.6g} to {:.6g} (95%), from fresh measurements".format(*best["interval"])
        )
    elif best["noisy"] and status["state"] == "finished":
        found.append("noisy: other programs' scores varied, though not this one's")
    elif best["noisy"]:
        found.append("noisy: it is measured afresh when the run finishes")
    if (outside := best["outside_speedup"]) and best["attempt"]:
        found.append(
            "Timed from outside its process, which includes passing the data, "
            f"the speed-up is {outside:.3g}."
        )
    return found


def _result(status: View) -> list[str]:
    lines = []
    if best := status["best"]:
        winner = (
            f"attempt {best['attempt']}, on {best['branch']}" if best["attempt"] else "the seed"
        )
        on = status["on"]
        score = against(best["score"], status["benchmark"], status["direction"], on)
        lines.append(f"Best:  {score}, by {winner}")
        lines += [f"       {each}" for each in caveats(status)]
        lines.append(f"Seed:  {number(status['seed_score'])}{on}")
    if front := status["pareto"]:
        members = one_line(", ".join(map(str, front)), 60)
        lines.append(f"Front: {count(len(front), 'attempt')} on the Pareto front: {members}")
    made, unjudged = status["attempts"] + status["unjudged"], status["unjudged"]
    if made or status["spend"]["usd"]:
        spent = spend(**status["spend"], unpriced=status["unpriced_sessions"])
        attempts = count(made, "attempt") + f" ({unjudged:,} not judged yet)" * bool(unjudged)
        lines.append(f"Spent: {attempts} in {clock(status['seconds'])}, {spent}")
    return lines + [f"Waiting: {waiting(each)}" for each in status["waiting"]]


def _sessions(sessions: list[View]) -> str:
    lines = []
    for each in sessions:
        if each["state"] != "waiting":
            lines += [line(each), *(f"    {step}" for step in each["steps"][-1:])]
    if names := [each["name"] for each in sessions if each["state"] == "waiting"]:
        lines.append(f"waiting: {one_line(', '.join(names), 200)}")
    return "\n  ".join(["Sessions:", *lines]) if lines else ""


def _splits(rows: list[View]) -> str:
    if not rows:
        return ""

    def cell(row: View, split: str) -> str:
        gap = row["gaps"].get(split)
        score = "failed" if split in row["failed"] else number(row["scores"].get(split))
        return score if gap is None else f"{score} ({gap:+.4g})"

    names = list(rows[0]["scores"])
    cells = (
        [one_line(row["label"], 40), *(cell(row, each) for each in names)]
        for row in rows[:_SPLIT_ROWS]
    )
    more = f"\n  and {len(rows) - _SPLIT_ROWS} more, in --json" * (len(rows) > _SPLIT_ROWS)
    title = "By split, with the gap from train:" if len(names) > 1 else "By group:"
    return f"{title}\n{indent(table(['', *names], cells), '  ')}{more}"


def agent_table(status: View) -> tuple[list[str], list[list[object]]] | None:
    """The header and the rows, if there are several agents."""
    header = ["agent", "attempts", "scored", "beat parent", f"best{status['on']}", "spend"]
    rows = [
        [
            one_line(each["agent"], 40) + "".join(f" ({role})" for role in each["roles"]),
            each["attempts"],
            each["scored"],
            each["improved"],
            number(each["best_score"]),
            spend(each["usd"], each["tokens"], each["unpriced_sessions"]),
        ]
        for each in status["agent_records"]
    ]
    return (header, rows) if rows[1:] else None


def _orchestrations(views: list[View]) -> str:
    def row(view: View) -> str:
        actions = Counter(each["action"] for each in view["decisions"])
        done = [f"{action} {times}" for action, times in actions.items()]
        if view["fallback"]:
            done.append(f"the built-in policy planned, since {view['fallback'].rstrip('.')}")
        return f"  {view['generation']}: {one_line(', '.join(done) + '. ' + view['reason'], 400)}"

    lines = map(row, views[-_ORCHESTRATIONS:])
    return "\n".join(["The orchestrator, by generation:", *lines]) if views else ""


def _commands(status: View) -> list[str]:
    run, best, state = status["run"], status["best"], status["state"]
    commands = [f"harness resume {run}"] if is_unfinished(status) else []
    if state == "running":
        commands += [f"harness logs {run} --follow", f"harness wait {run}", f"harness stop {run}"]
    if best and best["attempt"]:
        take = f"harness export {run}" if status["exportable"] else f"harness apply {run} --to best"
        commands += [f"harness diff {run}", take]
    if status["attempts"]:
        commands += [f"harness ui {run}", f"harness lineages {run}"]
    return commands[:_COMMANDS]
