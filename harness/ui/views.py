"""A run as plain data: what `--json` prints, and what every other view is drawn from."""

from statistics import mean
from typing import Any

from harness.model import SEED
from harness.search.estimate import interval
from harness.search.state import Attempt, Lineage
from harness.store.git import git
from harness.store.runs import StoredRun

View = dict[str, Any]


def status(run: StoredRun) -> View:
    state = run.state
    ending, objective = state.ending, state.manifest.objective
    return {
        "run": run.name,
        "state": ending.state if ending else "running" if run.has_driver() else "interrupted",
        "stop_reason": ending and ending.reason,
        "repo": str(run.repo_path),
        "problem": state.settings.source,
        "agents": list(state.settings.agents),
        "sandbox": "on" if state.settings.sandbox else "none",
        "direction": objective.direction,
        "benchmark": objective.benchmark,
        "generation": state.generation,
        "seed_score": state.seed.score,
        "best": state.best and _best(state.best),
        "seed_holdout": _holdout(state.seed),
        "attempts": state.judged,
        "spend": {"usd": state.accounts.spend.usd, "tokens": state.accounts.spend.tokens},
        "seconds": round(state.elapsed, 3),
    }


def _best(best: Attempt) -> View:
    # Measurements that chose it share its luck, so the final ones alone are reported.
    final = best.scores("final") if best.is_noisy else []
    return {
        "attempt": best.number,
        "score": mean(final) if final else best.score,
        "interval": interval(final),
        "noisy": best.is_noisy,
        "commit": best.commit,
        "branch": "seed" if best.number == SEED else branch(best.assignment.lineage),
        "holdout": _holdout(best),
    }


def _holdout(attempt: Attempt) -> float | None:
    return next(iter(attempt.scores("holdout")), None)


def branch(lineage: str) -> str:
    return f"lineage/{lineage}"


def attempts(run: StoredRun) -> list[View]:
    return [attempt(each) for each in run.state.attempts.values() if each.number and each.verdict]


def attempt(attempt: Attempt) -> View:
    assignment, verdict, spend = attempt.assignment, attempt.verdict, attempt.spend
    return {
        "attempt": attempt.number,
        "generation": assignment.generation,
        "lineage": assignment.lineage,
        "operator": assignment.operator,
        "parents": list(assignment.parents),
        "agent": assignment.agent,
        "commit": attempt.commit,
        "verdict": verdict and verdict.kind,
        "score": attempt.score,
        "metrics": verdict.metrics if verdict else {},
        "reason": verdict and (verdict.private_reason or verdict.reason),
        "summary": attempt.summary,
        "skills": list(assignment.skills),
        "usd": spend.usd,
        "tokens": spend.tokens,
    }


def attempt_in_full(run: StoredRun, number: int) -> View:
    found = run.attempt(number)
    session, verdict = found.session, found.verdict
    has_diff = found.commit and number != SEED
    return attempt(found) | {
        "notes": list(verdict.notes) if verdict else [],
        "artifacts": list(verdict.artifacts) if verdict else [],
        "prompt": run.text(session.prompt if session else found.assignment.prompt),
        "transcript": run.text(session.transcript) if session else "",
        "diff": git(run.repo_path, "diff", f"{found.commit}^", f"{found.commit}", "--")
        if has_diff
        else "",
    }


def lineages(run: StoredRun) -> list[View]:
    return [lineage(each) for each in run.state.lineages.values() if each.attempts[0].verdict]


def lineage(lineage: Lineage) -> View:
    return {
        "lineage": lineage.name,
        "branch": branch(lineage.name),
        "state": lineage.state,
        "reason": lineage.reason,
        "best_score": lineage.best and lineage.best.score,
        "best_attempt": lineage.best and lineage.best.number,
        "strategy": lineage.strategy,
        "attempts": [each.number for each in lineage.attempts if each.verdict],
    }
