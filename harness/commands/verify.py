"""`verify` scores a winner afresh and certifies it, and `records` lists the best answers."""

import json
import platform
import secrets
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from math import isclose
from pathlib import Path
from statistics import mean
from typing import Any

import click

from harness.commands.common import (
    attempt_option,
    chosen_attempt,
    emit,
    every_run,
    json_option,
    run_argument,
)
from harness.errors import writing
from harness.judge.judge import Judge
from harness.judge.kit_versions import kit_digest
from harness.model import Answers, Changes, Files, Split, Verdict, digest, overlay
from harness.problem.contents import is_bundled
from harness.run.judging import judging
from harness.run.resume import stored_problem
from harness.search.noise import interval, is_exact
from harness.search.state import Attempt
from harness.store.runs import StoredRun, open_run
from harness.ui import text

_NOISY_ROUNDS = 16


@click.command()
@run_argument
@attempt_option
@click.option(
    "--to",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The certificate's file. By default, it is in the run's folder.",
)
@json_option
def verify(run: str | None, attempt: int | None, to: Path | None, as_json: bool) -> None:
    """Score the winner of RUN in a clean folder on fresh seeds, and write a certificate.

    Under objective.record it judges the stored answer and runs no program, and the certificate
    holds that answer. Exits 1 if it does not score, or not as the run recorded.

    \b
    harness verify --to certificate.json
    """
    stored = open_run(run)
    chosen = chosen_attempt(stored, attempt)
    path = to or stored.folder / f"certificate-{chosen.number}.json"
    with writing(path, "--to"):  # First, since the measuring may take long.
        path.parent.mkdir(parents=True, exist_ok=True)
    result = _certificate(stored, chosen)
    with writing(path, "--to"):
        path.write_text(json.dumps(result, indent=2) + "\n")
    emit(result | {"certificate": str(path)}, as_json, _certificate_text)
    sys.exit(not result["verified"])


def _certificate(run: StoredRun, attempt: Attempt) -> dict[str, Any]:
    settings, problem = run.state.settings, stored_problem(run)
    manifest, changes = problem.manifest, run.changes(attempt.number)
    nonce = secrets.randbits(48)  # The seeds follow from it, and no candidate has met them.
    answers = run.answers(attempt.number, "final")
    with judging(problem, Path(settings.source), settings.sandbox) as judge:
        splits = {
            each: _measure(judge, changes, answers, each, nonce)
            for each in manifest.evaluator.splits
        }
    key = attempt.first.answer if attempt.first else None
    ranked, objective = splits[manifest.evaluator.ranking_split], manifest.objective
    return {
        "run": run.name,
        "attempt": attempt.number,
        "commit": attempt.commit,
        "verified": _agrees(attempt, ranked),
        **ranked,
        "recorded_score": attempt.reported_score,
        "benchmark": objective.benchmark,
        "source": objective.source,
        "past_benchmark": objective.is_past_benchmark(ranked["score"]),
        "splits": splits,
        "params": manifest.params,
        "nonce": nonce,
        "code_sha256": _hashes(overlay(problem.seed, changes)),
        "evaluator_sha256": _hashes(problem.evaluator_files),
        "kit_sha256": kit_digest(problem),
        "hidden_sha256": problem.hidden_digest,
        "sandbox": "none" if run.state.was_unconfined else "on",
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in ("evolve-harness", "numpy", "scipy")},
        },
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
        **({"answer_sha256": key, "answer": json.loads(run.blob(key))} if key else {}),
    }


def _measure(
    judge: Judge, changes: Changes, answers: Answers, split: Split, nonce: int
) -> dict[str, Any]:
    """Until the score has proved exact, and else often enough for an interval."""
    verdicts: list[Verdict] = []
    for round in range(_NOISY_ROUNDS):
        last = judge.score(changes, split, {}, "final", nonce + round, answers=answers)
        verdicts.append(last)
        if last.score is None or is_exact([each.score or 0 for each in verdicts], last.seconds):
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


def _certificate_text(result: dict[str, Any]) -> str:
    outcome = "verified" if result["verified"] else "NOT verified"
    lines = [f"Attempt {result['attempt']} is {outcome}. Recorded: {result['recorded_score']!r}"]
    for split, each in result["splits"].items():
        found = f"{each['verdict']}: {each['reason']}" if each["score"] is None else each["score"]
        spread = " (95%: {:.6g} to {:.6g})".format(*each["interval"]) if each["interval"] else ""
        lines.append(f"  {split}: {found}{spread}")
    lines += [f"  {name}: {value!r}" for name, value in list(result["metrics"].items())[:20]]
    if result["past_benchmark"]:
        lines.append(
            f"This is past the benchmark, {result['benchmark']!r}. It is a record or a gap in the "
            "evaluator: read the program before you publish."
        )
    return "\n".join([*lines, f"Certificate: {result['certificate']}"])


@click.command()
@json_option
def records(as_json: bool) -> None:
    """List the best verified answer for each problem and params, over all runs.

    \b
    harness records
    """
    best: dict[tuple[str, ...], tuple[float, dict[str, Any]]] = {}
    for run in every_run():
        if row := _record(run):
            objective, source = run.state.manifest.objective, Path(run.state.settings.source)
            # A bundled problem is the same one wherever it was installed.
            folder = "" if is_bundled(source) else str(source)
            params = json.dumps(row["params"], sort_keys=True)
            key = (row["problem"], folder, params, objective.metric, objective.direction)
            if key not in best or objective.sign * row["score"] > best[key][0]:
                best[key] = objective.sign * row["score"], row
    emit([best[key][1] for key in sorted(best)], as_json, _records_text)


def _record(run: StoredRun) -> dict[str, Any] | None:
    best, manifest = run.state.best, run.state.manifest
    if not (best and best.answer and manifest.objective.record):
        return None
    return {
        "problem": Path(run.state.settings.source).name,
        "params": manifest.model_dump(mode="json")["params"],
        "direction": manifest.objective.direction,
        "score": best.reported_score,
        "benchmark": manifest.objective.benchmark,
        "source": manifest.objective.source,
        "past_benchmark": manifest.objective.is_past_benchmark(best.reported_score),
        "run": run.name,
        "attempt": best.number,
    }


def _records_text(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return "No run here has a verified answer. Those of a problem with objective.record do."
    table = text.table(
        ("problem", "params", "best", "published", "run", "source"),
        (
            (
                row["problem"],
                text.one_line(" ".join(f"{k}={v}" for k, v in row["params"].items()), 40) or "-",
                f"{row['score']:.12g}{'*' * row['past_benchmark']}",
                "-" if row["benchmark"] is None else f"{row['benchmark']:.12g}",
                f"{row['run']}:{row['attempt']}",
                text.one_line(row["source"] or "-", 80),
            )
            for row in rows
        ),
    )
    is_past = any(row["past_benchmark"] for row in rows)
    return table + "\n\n* Past the published value. Certify it with: harness verify RUN" * is_past
