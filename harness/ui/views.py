"""A run as plain data: what `--json` prints, and what every other view is drawn from."""

import time
from collections import Counter, defaultdict
from difflib import unified_diff
from io import StringIO
from typing import Any

from harness.errors import Fault, some
from harness.git import git
from harness.model import SEED, Assignment
from harness.search import orchestrator, review
from harness.search.grid import feature, front
from harness.search.noise import interval
from harness.search.state import Attempt, Lineage, State
from harness.store.runs import StoredRun
from harness.store.upstream import folder_of, users_repository
from harness.ui import sessions, story
from harness.ui.text import on_split, one_line, plain, spend

_GROUP = "group/"  # A metric named group/NAME is the ranking metric on that group.
_FEWEST_HITS, _SHARE_OF_HITS = 3, 0.25
_WITHHELD_SHOWN = 3


View = dict[str, Any]


def status(run: StoredRun) -> View:
    state, phase = run.state, run_state(run)
    objective, best = state.manifest.objective, _best(state)
    score = best["score"] if best else None
    is_running, now = phase == "running", time.time()
    return {
        "run": run.name,
        "state": phase,
        "stop_reason": state.ending and state.ending.reason,
        "stopped": phase == "finished" and bool(state.stopping),
        "repo": str(run.repo_path),
        "problem": state.settings.source,
        "exportable": bool(state.settings.checkout and users_repository(folder_of(run))),
        "agents": list(state.settings.agents),
        "sandbox": "on" if state.settings.sandbox else "none",
        "isolated": state.manifest.evaluator.isolated,
        "metric": objective.metric,
        "split": state.manifest.evaluator.ranking_split,
        "on": on_split(state.manifest),
        "direction": objective.direction,
        "benchmark": objective.benchmark,
        "generation": state.generation,
        "seed_score": state.seed.reported_score,
        "best": best,
        "why": story.reasons(state),
        "past_benchmark": objective.is_past_benchmark(score),
        "seed_holdout": state.seed.on_holdout(objective.metric),
        "attempts": state.judged,
        "unjudged": len(state.unjudged - {SEED}),
        "spend": {"usd": state.accounts.spend.usd, "tokens": state.accounts.spend.tokens},
        "assumed": {"usd": state.accounts.assumed.usd, "tokens": state.accounts.assumed.tokens},
        "unpriced_sessions": unpriced_sessions(state),
        "seconds": round(seconds_by_now(state, now) if is_running else state.elapsed, 3),
        "splits": _split_rows(state),
        "pareto": [each.number for each in front(state)],
        "outside": outside(state),
        "orchestrator": state.manifest.search.orchestrator,
        "orchestrations": [orchestration(state, each) for each in state.decisions],
        "agent_records": _agent_records(state),
        "waiting": pauses(state, now) if is_running else [],
        "sessions": sessions.pending(run, is_running),
        "said": {str(number): words for number, words in state.said.items()},
        "notices": _notices(state, run.name, score),
    }


def orchestration(state: State, number: int) -> View:
    session, decided = state.orchestrations[number], state.decisions[number]
    return {
        "session": number,
        "generation": session.assignment.generation,
        "agent": session.assignment.agent,
        "reason": orchestrator.without_commands(session.summary),
        "decisions": [
            {
                "action": each.action,
                "subject": each.subject,
                "parents": list(each.spawn.parents) if each.spawn else [],
                "operator": each.spawn.operator if each.spawn else "",
                "text": each.spawn.idea if each.spawn else each.reason,
            }
            for each in decided.decisions
        ],
        "refused": list(decided.refused),
        "fallback": decided.fallback,
        "usd": session.spend.usd,
        "tokens": session.spend.tokens,
    }


def run_state(run: StoredRun) -> str:
    if not run.state.ending and run.has_driver():
        return "running"
    # The driver may have ended the run since the journal was read.
    ending = run.refresh().state.ending
    return ending.state if ending else "interrupted"


def _best(state: State) -> View | None:
    if (best := state.best) is None:
        return None
    metrics = best.figures.get(state.manifest.evaluator.ranking_split, {})
    final = best.scores("final") if best.has_final else []
    return {
        "attempt": best.number,
        "score": best.reported_score,
        "interval": interval(final),
        "noisy": state.is_noisy,
        "commit": best.commit,
        "branch": "seed" if best.number == SEED else _branch(best.assignment.lineage),
        "holdout": best.on_holdout(state.manifest.objective.metric),
        "outside_speedup": metrics.get("outside_speedup"),
    }


def _split_rows(state: State) -> list[View]:
    """A row for the best and for the seed, and for each group. Empty if it would say nothing."""
    shown = {each.number: each for each in (state.best, state.seed) if each and each.rank}
    rows = [row for each in shown.values() for row in _rows_of(state, each)]
    has_groups = any(row["group"] is not None for row in rows)
    return rows if has_groups or len(state.manifest.evaluator.splits) > 1 else []


def _rows_of(state: State, attempt: Attempt) -> list[View]:
    metric, metrics = state.manifest.objective.metric, attempt.figures
    splits = [
        each
        for each in ("train", "validation", "holdout")
        if each in state.manifest.evaluator.splits
    ]
    names = dict.fromkeys(name for each in metrics.values() for name in each)
    groups = {name.removeprefix(_GROUP): name for name in names if name.startswith(_GROUP)}
    who = "seed" if attempt.number == SEED else "best"

    def row(group: str | None, name: str) -> View:
        scores = {split: metrics.get(split, {}).get(name) for split in splits}
        train = scores["train"]
        return {
            "label": who if group is None else f"{who}, {group}",
            "attempt": attempt.number,
            "group": group,
            "scores": scores,
            "gaps": {
                split: score - train
                for split, score in scores.items()
                if split != "train" and score is not None and train is not None
            },
            "failed": ["holdout"] if sessions.failed_holdout(attempt) else [],
        }

    return [row(None, metric), *(row(*each) for each in groups.items())]


def _notices(state: State, run: str, best_score: float | None) -> list[str]:
    found, assumed = weaker_guarantees(state), state.accounts.assumed
    for unit in ("usd", "tokens"):
        cap, spent = getattr(state.manifest.budget, unit), getattr(state.accounts.spend, unit)
        if cap is not None and (spent or 0) > cap:
            has = "may have" if getattr(assumed, unit) else "has"
            found.append(f"The run {has} spent {spent:.12g}, past budget.{unit} ({cap:.12g}).")
    if assumed.usd or (assumed.usd is None and assumed.tokens):
        found.append(
            f"The spend includes {spend(assumed.usd, assumed.tokens)} for model calls whose count"
            " never arrived. The bill is probably lower."
        )
    refusals = [each for each in state.spawned.values() if isinstance(each, str)]
    found += [f"A request was refused: {each}." for each in refusals[-_WITHHELD_SHOWN:]]
    withheld = _withheld(state, run)
    if state.ending and state.judged and len(state.ranking.ranks) == 1 and not withheld:
        found.append(f"No attempt scored. `harness attempts {run}` says why.")
    found += [*withheld, *filter(None, [_unchecked(state), _no_gain(state)])]
    if state.manifest.objective.is_past_benchmark(best_score):
        found.append(
            "The best score is past the benchmark. That is a record or a gap in the evaluator: "
            f"check it with `harness verify {run}`."
        )
    for attempt in dict.fromkeys(each.number for each in (state.best, state.seed) if each):
        if verdict := sessions.failed_holdout(state.attempts[attempt]):
            cause = one_line(verdict.full_reason, 300)
            who = "winner" if attempt else "seed"
            found.append(f"The {who} failed on the holdout ({verdict.kind}): {cause}")
    crowded = (crowded_limit(*each, state.judged) for each in limit_hits(state).items())
    return [*found, *filter(None, crowded)]


def _withheld(state: State, run: str) -> list[str]:
    """The latest few, each with its reason."""
    return [
        f"Attempt {each.number} is {verdict.kind}: "
        f"{one_line(verdict.full_reason, 300).rstrip('.')}. "
        f"To overrule that: harness revive {run} {each.number}"
        for each in state.attempts.values()
        if (verdict := each.withheld) and not each.revoked
    ][-_WITHHELD_SHOWN:]


def _unchecked(state: State) -> str | None:
    best, is_finished = state.best, state.ending and state.ending.state == "finished"
    if not (best and best.number):
        return None
    if review.is_due(state, best):
        return f"The best, attempt {best.number}, has not been reviewed yet."
    if state.manifest.evaluator.confirm and not (is_finished and best.scores("holdout")):
        return f"The best, attempt {best.number}, has not been confirmed on the holdout."
    return None


def _no_gain(state: State) -> str | None:
    seed = state.seed
    if not (state.ending and state.ending.winner == seed.number and state.ranking.ranks[1:]):
        return None
    if not state.is_noisy:
        return "No attempt beat the seed, so the seed is the best."
    words = "No attempt beat the seed beyond the noise, so the seed is the best."
    if closest := next((each for each in state.ranked() if each.number and each.has_final), None):
        words += (
            f" Attempt {closest.number} came closest: {closest.reported_score:.6g} against "
            f"{seed.reported_score:.6g}, over {len(closest.scores('final'))} fresh measurements."
        )
    return words


def weaker_guarantees(state: State) -> list[str]:
    found = []
    if state.was_unconfined:
        found.append(
            f"{'Part of this run had' if state.settings.sandbox else 'This run has'} no sandbox "
            "(--sandbox none): agents and candidates could reach the evaluator and its hidden data."
        )
    if not state.manifest.evaluator.isolated:
        found.append(
            "Weaker guarantee: the candidate runs inside the code that checks it, so it could "
            "fake its score. Read the winner before you trust it."
        )
    if numbers := outside(state):
        found.append(
            f"Submitted from outside the run: attempt {some(list(map(str, numbers)))}. "
            "Whoever wrote it was not confined, and may have read what is hidden from agents."
        )
        if state.best and (sources := _ancestry(state, state.best) & {*numbers}):
            found[-1] += f" The best comes from attempt {min(sources)}."
    return found


def outside(state: State) -> list[int]:
    made = (state.attempts[each] for each in state.spawned.values() if isinstance(each, int))
    return [each.number for each in made if each.assignment.kind == "submit"]


def _ancestry(state: State, attempt: Attempt) -> set[int]:
    """With the attempt itself. A parent always has a lower number than its child."""
    found = {attempt.number}
    for number in range(attempt.number, SEED, -1):
        if number in found:
            found.update(state.attempts[number].assignment.parents)
    return found


def limit_hits(state: State) -> Counter[str]:
    verdicts = (each.first for each in state.attempts.values())
    return Counter(each.limit for each in verdicts if each and each.limit)


def crowded_limit(key: str, hits: int, attempts: int) -> str | None:
    if hits < max(_FEWEST_HITS, _SHARE_OF_HITS * attempts):
        return None
    return f"{hits} of {attempts} attempts hit {key}. If it is too tight, raise it with --set."


def _agent_records(state: State) -> list[View]:
    made: dict[str, list[Attempt]] = defaultdict(
        list, {each: [] for each in state.settings.every_agent}
    )
    for attempt in state.attempts.values():
        if attempt.number and attempt.verdict and attempt.verdict.kind != "cancelled":
            made[attempt.assignment.agent].append(attempt)
    return [_record(state, agent, attempts) for agent, attempts in made.items()]


def _record(state: State, agent: str, attempts: list[Attempt]) -> View:
    account = state.accounts.by_agent[agent]
    ranks = [each.rank for each in attempts if each.rank]
    search = state.manifest.search
    return {
        "agent": agent,
        "roles": [each for each in ("orchestrator", "reviewer") if getattr(search, each) == agent],
        "attempts": len(attempts),
        "scored": len(ranks),
        "improved": sum(beat_parent(state, each) for each in attempts),
        "best_score": state.attempts[min(ranks)[-1]].reported_score if ranks else None,
        "usd": account.spend.usd,
        "tokens": account.spend.tokens,
        "unpriced_sessions": account.unpriced,
    }


def beat_parent(state: State, attempt: Attempt) -> bool:
    if not attempt.rank or not attempt.assignment.parents:
        return False
    parent = state.attempts[attempt.assignment.parent]
    return not parent.rank or attempt.rank[0] < parent.rank[0]


def unpriced_sessions(state: State) -> int:
    return sum(each.unpriced for each in state.accounts.by_agent.values())


def seconds_by_now(state: State, now: float) -> float:
    """Of a run that is running. The state's own clock moves only with an event."""
    return state.elapsed + max(0, now - state.updated_at)


def pauses(state: State, now: float) -> list[View]:
    """The agents that are sitting out an outage or a spent quota."""
    return [
        {"agent": agent, "seconds": round(each.paused_until - now), "reason": each.pause_reason}
        for agent, each in state.accounts.by_agent.items()
        if each.paused_until > now
    ]


def _branch(lineage: str) -> str:
    return f"lineage/{lineage}"


def attempts(run: StoredRun) -> list[View]:
    return [attempt(each) for each in run.state.attempts.values() if each.number and each.verdict]


def pareto(state: State) -> list[View]:
    def with_features(member: Attempt) -> View:
        view = attempt(member)
        features = {name: feature(member, name) for name in state.manifest.objective.pareto}
        return view | {"metrics": view["metrics"] | features}

    return [with_features(each) for each in front(state)]


def attempt(attempt: Attempt) -> View:
    assignment, verdict, spend = attempt.assignment, attempt.verdict, attempt.spend
    return {
        "attempt": attempt.number,
        "generation": assignment.generation,
        "lineage": assignment.lineage,
        "operator": assignment.operator,
        "parents": list(assignment.parents),
        "agent": assignment.agent,
        "outside": assignment.kind == "submit",
        "idea": assignment.idea,
        "commit": attempt.commit,
        "verdict": verdict and verdict.kind,
        "score": attempt.reported_score,
        "metrics": (attempt.figures.get("train") or verdict.metrics) if verdict else {},
        "reason": verdict and verdict.full_reason,
        "summary": attempt.summary,
        "skills": list(assignment.skills),
        "usd": spend.usd,
        "tokens": spend.tokens,
    }


def attempt_row(state: State, found: Attempt, is_running: bool) -> View:
    """For a list, which may hold attempts that have no verdict yet."""
    words = [sessions.reason(found.verdict) or plain(found.summary) or found.assignment.idea]
    failure = found.session and found.session.report.failure
    if failure and found.verdict and failure != found.verdict.reason:
        words.insert(0, f"[Its session ended early: {one_line(failure, 100)}]")
    return attempt(found) | {
        "state": sessions.standing(state, found, is_running),
        "words": " ".join(filter(None, words)),
    }


def attempt_in_full(run: StoredRun, number: int) -> View:
    """Also of a session that makes no attempt, by its negative number."""
    state, is_running = run.state, run_state(run) == "running"
    is_other = number in state.orchestrations or number in state.reviews
    found = state.work(number) if is_other else run.attempt(number)
    session, verdict = found.session, found.verdict
    parents, is_best = found.assignment.parents, found is state.best
    prompt, transcript = sessions.prompt_and_transcript(run, found)
    pending = sessions.pending(run, is_running) if number in state.pending else []
    return attempt(found) | {
        "name": sessions.name(found),
        "state": sessions.standing(state, found, is_running),
        "on": on_split(state.manifest),
        "session": next((each for each in pending if each["attempt"] == number), None),
        "full_reason": sessions.reason(verdict),
        "said": said_of(state, found),
        "mishaps": list(sessions.mishaps(state, found)),
        "refused": sessions.is_refused(found),
        "story": story.steps(state) if is_best else [],
        "why": story.reasons(state) if is_best else [],
        "splits": found.figures,
        "review": found.review.report.summary if found.review else "",
        "notes": list(verdict.notes) if verdict else [],
        "artifacts": list(verdict.artifacts) if verdict else [],
        "prompt": prompt or run.text(found.assignment.prompt),
        "prompt_is_draft": number in state.pending and not prompt and number != SEED,
        "transcript": transcript,
        "continues": session.continues if session else None,
        "notebook": notebook(run, found),
        "diff": diff(run, parents[0], number) if found.commit and parents else "",
        "left": _patch(run, number, session.written if session else ""),
        "earlier": _patch(
            run, number, session.earlier.program if session and session.earlier else ""
        ),
    }


def said_of(state: State, work: Attempt) -> list[tuple[str, str]]:
    """What was said of an attempt, each with its label. The session's own words need none."""
    is_outside = work.assignment.kind == "submit"
    found = [
        ("From outside", "Its author was not confined, and may know what is hidden." * is_outside),
        ("The orchestrator", _orchestrators_reason(state, work.assignment)),
        ("Asked for", work.assignment.idea or ""),
        ("", work.summary),
        ("The reviewer", work.review.report.summary if work.review else ""),
    ]
    return [each for each in found if each[1]]


def _orchestrators_reason(state: State, assignment: Assignment) -> str:
    """For the generation in which it asked for this attempt."""
    return next(
        (
            orchestration(state, number)["reason"]
            for number, decided in reversed(state.decisions.items())
            if state.work(number).assignment.generation == assignment.generation
            and any(each.spawn and each.spawn.idea == assignment.idea for each in decided.decisions)
        ),
        "",
    )


def notebook(run: StoredRun, work: Attempt) -> dict[str, str]:
    return {
        path: f"[{len(file.content):,} bytes]" if b"\0" in file.content else file.text
        for path, file in run.files(work.session.notebook if work.session else "").items()
    }


def artifacts(run: StoredRun, attempt: Attempt) -> dict[str, bytes]:
    """What the evaluator kept for review. Names and contents may both come from a candidate."""
    keys = attempt.first.artifacts if attempt.first else {}
    return {name: run.journal.blob(key) for name, key in keys.items()}


def _patch(run: StoredRun, number: int, key: str) -> str:
    """From an attempt's program to another that its session wrote, which no commit holds.

    Unlike a reviewer's diff it is exact, so that the user can apply it.
    """
    if not key or number < 0:
        return ""
    programs, lines = (run.changes(number), run.program(key)), []
    for path in sorted({*programs[0], *programs[1]}):
        old, new = (each.get(path, run.seed.get(path)) for each in programs)
        names = f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null"
        if old == new:
            continue
        if any(each and b"\0" in each.content for each in (old, new)):
            lines.append(f"Binary files {names[0]} and {names[1]} differ\n")
            continue
        before, after = (list(StringIO(each.text if each else "")) for each in (old, new))
        for line in unified_diff(before, after, *names):
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)


def diff(run: StoredRun, before: int, after: int, *options: str) -> str:
    commits = (run.state.base(before), run.state.base(after))
    try:
        return git(run.repo_path, "diff", *options, *commits, "--")
    except Fault:  # The run was driven elsewhere. Catching up reads every attempt, so it is rare.
        from harness.store.branches import current_repo

        return git(current_repo(run), "diff", *options, *commits, "--")


def lineages(run: StoredRun) -> list[View]:
    """Those that have a branch: one is made when a lineage's first attempt has been judged."""
    state = run.state
    begun = (each for each in state.lineages.values() if any(a.verdict for a in each.attempts))
    return [lineage(state, each) for each in begun]


def lineage_state(state: State, lineage: Lineage) -> tuple[str, str | None]:
    """With its reason. The search itself knows only whether a lineage may go on."""
    revoked = next(filter(None, (each.revoked for each in lineage.attempts)), None)
    if revoked and not lineage.best and lineage.state != "disqualified":
        return "revoked", revoked
    if lineage.state == "alive" and all(each.number in state.waiting for each in lineage.attempts):
        return "waiting", None
    return lineage.state, lineage.reason


def lineage(state: State, lineage: Lineage) -> View:
    origin = state.attempts[lineage.attempts[0].assignment.parent]
    fate, reason = lineage_state(state, lineage)
    return {
        "lineage": lineage.name,
        "branch": _branch(lineage.name),
        "state": fate,
        "reason": reason,
        "best_score": lineage.best and lineage.best.reported_score,
        "best_attempt": lineage.best and lineage.best.number,
        "parent": origin.assignment.lineage if origin.number else None,
        "forked_from": origin.number,
        "strategy": lineage.strategy,
        "attempts": [each.number for each in lineage.attempts if each.verdict],
    }
