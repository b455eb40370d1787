"""Sessions as plain data: those that are waiting or at work, and what became of one that ended."""

import re
import time
from collections.abc import Iterator
from typing import Any

from harness.agents.snapshot import Snapshot, snapshots
from harness.model import SEED, Verdict
from harness.search.state import Attempt, State, name_of
from harness.store.runs import StoredRun
from harness.ui.text import clock, count, number, on_split, one_line, spend
from harness.ui.transcript import conversation

_LATEST_STEPS, _LATEST_CHARACTERS = 3, 100_000


def pending(run: StoredRun, is_running: bool) -> list[dict[str, Any]]:
    """Every session that has no verdict yet. Those that have begun come first."""
    state, found = run.state, snapshots(run.scratches) if is_running else {}
    works = map(state.work, sorted(set(state.pending) - {SEED}))
    views = (_pending(state, each, is_running, found) for each in works)
    return sorted(views, key=lambda each: each["state"] == "waiting")


def _pending(
    state: State, work: Attempt, is_running: bool, found: dict[tuple[int, int], Snapshot]
) -> dict[str, Any]:
    assignment, word = work.assignment, standing(state, work, is_running)
    snapshot = found.get((work.number, len(work.interruptions))) if word == "running" else None
    spent = snapshot if snapshot else work.spend
    return {
        "attempt": work.number,
        "name": name(work),
        "state": word,
        "agent": assignment.agent,
        "operator": assignment.operator,
        "lineage": assignment.lineage,
        "idea": assignment.idea,
        "seconds": round(time.time() - work.started_at) if word == "running" else None,
        "usd": spent.usd,
        "tokens": spent.tokens,
        "evaluations": snapshot.evaluations if snapshot else [],
        "steps": _latest_steps(snapshot.transcript) if snapshot else [],
    }


def name(work: Attempt) -> str:
    assignment = work.assignment
    if assignment.kind == "review":
        return f"review of attempt {assignment.parent}"
    if work.number < 0:
        return f"{assignment.operator} of generation {assignment.generation}"
    return name_of(work.number)


def standing(state: State, work: Attempt, is_running: bool) -> str:
    """Its verdict, or how far it has got."""
    if work.verdict:
        return work.verdict.kind
    if work.number in state.in_session:
        return "running" if is_running else "interrupted"
    if work.number in state.unjudged:
        return "scoring" if is_running else "unjudged"
    return "waiting" if work.number in state.waiting else "finished"


def _latest_steps(transcript: str) -> list[str]:
    end = transcript[-_LATEST_CHARACTERS:]
    end = end.partition("\n")[2] if len(end) < len(transcript) else end
    lines: list[str] = []
    for step in conversation(end):
        if step.kind == "output":
            lines += filter(str.strip, step.text.split("\n"))
        elif step.kind != "result":
            lines.append(f"{step.tool}: {step.text}" if step.tool else step.text)
    return [one_line(each, 200) for each in lines[-_LATEST_STEPS:]]


def prompt_and_transcript(run: StoredRun, work: Attempt) -> tuple[str, str]:
    """Of its latest session, so far. The prompt is empty until it is known what the agent got."""
    if work.number in run.state.in_session:
        snapshot = snapshots(run.scratches).get((work.number, len(work.interruptions)))
        return (snapshot.prompt, snapshot.transcript) if snapshot else ("", "")
    latest = next(filter(None, [work.session, *reversed(work.interruptions)]), None)
    return (run.text(latest.prompt), run.text(latest.transcript)) if latest else ("", "")


def line(session: dict[str, Any]) -> str:
    words = [f"{session['name']} is {session['state']}", one_line(session["agent"], 30)]
    return " · ".join(filter(None, [*words, so_far(session)]))


def so_far(session: dict[str, Any]) -> str:
    """A running session's age, spend and evaluations, in a line."""
    if session["seconds"] is None:
        return ""
    scores = session["evaluations"]
    latest = (each if isinstance(each, str) else f"{each:.7g}" for each in scores[-5:])
    listed = f" on train: {'…, ' * bool(scores[5:])}{', '.join(latest)}" * bool(scores)
    spent = spend(session["usd"], session["tokens"])
    return f"{clock(session['seconds'])} · {spent} · {count(len(scores), 'evaluation')}{listed}"


def reason(verdict: Verdict | None) -> str:
    """For the user, who may know both the hidden split that failed and what it said."""
    if not verdict:
        return ""
    public, private = verdict.reason or "", verdict.private_reason
    if private and re.search(r"on the \w+ split", public) and verdict.kind != "rejected":
        return f"{public}: {private}"
    return private or public


def mishaps(state: State, work: Attempt) -> Iterator[str]:
    """What went wrong with an attempt that its verdict does not say."""
    session, verdict = work.session, work.verdict
    if work.interruptions:
        cause = work.interruptions[-1].report.failure
        times = count(len(work.interruptions), "time")
        yield f"Its session was cut off {times}, to begin again{f': {cause}' if cause else '.'}"
    if session and (failure := session.report.failure) and failure != reason(verdict):
        how = "was cut off" if "(limits." in failure else "failed"
        yield f"Its session {how}, and what it left was kept: {failure}"
    if is_refused(work):
        yield "Its change was refused, and never run."
    has_crashed = verdict and verdict.traits.is_lesson and verdict.kind != "invalid"
    if verdict and has_crashed and not verdict.private_reason and on_split(state.manifest):
        yield "It failed on the train split."
    if holdout := failed_holdout(work):
        yield f"When it was measured again: {reason(holdout)}"
    if work.revoked and work.first and work.first.score is not None:
        yield f"It scored {number(work.first.score)} before it was revoked."


def failed_holdout(attempt: Attempt) -> Verdict | None:
    verdict = attempt.measured.get(("holdout", 0))
    return verdict if verdict and verdict.score is None else None


def is_refused(work: Attempt) -> bool:
    """Whether its session broke the rules for edits."""
    verdict = work.session.verdict if work.session and work.number > SEED else None
    return verdict is not None and verdict.kind in ("invalid", "disqualified")
