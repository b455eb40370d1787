"""Scores a run's winner afresh, and says exactly what was scored by what."""

import platform
import secrets
from datetime import UTC, datetime
from importlib.metadata import version
from math import isclose
from pathlib import Path
from statistics import mean
from typing import Any

from harness.judge.judge import Judge
from harness.model import Changes, Files, Split, Verdict, digest, overlay
from harness.problem.kit_version import kit_digest
from harness.run.resuming import stored_problem
from harness.run.trial import judging
from harness.search.estimate import interval
from harness.search.state import Attempt
from harness.store.runs import StoredRun

_NOISY_ROUNDS = 16


def certificate(run: StoredRun, attempt: Attempt) -> dict[str, Any]:
    settings, problem = run.state.settings, stored_problem(run)
    manifest, changes = problem.manifest, run.changes(attempt.number)
    nonce = secrets.randbits(48)  # The seeds follow from it, and no candidate has met them.
    with judging(problem, Path(settings.source), settings.sandbox) as judge:
        splits = {each: _measure(judge, changes, each, nonce) for each in manifest.evaluator.splits}
    ranked, objective = splits[manifest.evaluator.ranking_split], manifest.objective
    return {
        "run": run.name,
        "attempt": attempt.number,
        "commit": attempt.commit,
        "verified": _agrees(attempt, ranked),
        **ranked,
        "recorded_score": attempt.score,
        "benchmark": objective.benchmark,
        "past_benchmark": objective.is_past_benchmark(ranked["score"]),
        "splits": splits,
        "params": manifest.params,
        "nonce": nonce,
        "code_sha256": _hashes(overlay(problem.seed, changes)),
        "evaluator_sha256": _hashes(problem.evaluator_files),
        "kit_sha256": kit_digest(problem) or None,
        "hidden_sha256": problem.hidden_digest,
        "sandbox": "none" if run.state.was_unconfined else "on",
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in ("evolve-harness", "numpy", "scipy")},
        },
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _measure(judge: Judge, changes: Changes, split: Split, nonce: int) -> dict[str, Any]:
    """Twice, and many times if the two differ."""
    verdicts: list[Verdict] = []
    for round in range(_NOISY_ROUNDS):
        verdicts.append(last := judge.score(changes, split, {}, "final", nonce + round))
        if last.score is None or (round == 1 and isclose(last.score, verdicts[0].score or 0)):
            break
    scores = [each.score for each in verdicts if each.score is not None and last.score is not None]
    return {
        "verdict": last.kind,
        "reason": last.reason,
        "score": mean(scores) if scores else None,
        "interval": interval(scores) if len(scores) == _NOISY_ROUNDS else None,
        "measurements": scores,
        "metrics": {
            name: mean(each.metrics[name] for each in verdicts if name in each.metrics)
            for name in last.metrics
        },
    }


def _agrees(attempt: Attempt, fresh: dict[str, Any]) -> bool:
    if fresh["score"] is None or attempt.score is None:
        return False
    if not fresh["interval"]:
        return attempt.is_noisy or isclose(fresh["score"], attempt.score)
    reported, spread = attempt.scores("final"), fresh["interval"][1] - fresh["interval"][0]
    return len(reported) < 2 or bool(abs(mean(reported) - fresh["score"]) <= 1.5 * spread)


def _hashes(files: Files) -> dict[str, str]:
    return {path: digest(file.content) for path, file in sorted(files.items())}
