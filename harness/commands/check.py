"""`check`: what a problem's settings will do, found by trying them on the seed."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from math import inf
from pathlib import Path
from statistics import mean, stdev
from typing import Literal, NamedTuple

import click

from harness.activity import doing
from harness.commands.common import json_option, sandbox_option, set_option
from harness.judge.attacks import DOUBTFUL, IMPOSSIBLE, SPOILED
from harness.judge.judge import Judge
from harness.manifest import Manifest
from harness.model import Verdict
from harness.problem.contents import Problem, is_hidden
from harness.problem.edits import EditRules
from harness.problem.load import find_problem, read_problem
from harness.resolved_agent import reviewer_of
from harness.run.judging import judging
from harness.search.noise import are_equal, is_exact, most_measurements
from harness.search.prompt import occasions
from harness.search.skills import read_skills
from harness.ui.text import inert

_NOISY_MEASUREMENTS = 5  # Enough for a rough standard deviation.
_MOST_ATTEMPTS = 10**6  # Stands for a run that only time or money ends.


class Finding(NamedTuple):
    subject: str
    level: Literal["ok", "look", "fail"]  # look: it may be fine, which only the author can tell.
    text: str


class _Pace(NamedTuple):
    """The seed's seconds: to build it, to score it, and to score it once its tests have passed."""

    build: float
    first: float
    again: float
    is_noisy: bool


@click.command()
@click.argument("problem")
@set_option
@sandbox_option
@json_option
def check(problem: str, overrides: tuple[str, ...], sandbox: bool | None, as_json: bool) -> None:
    """Say what the settings of PROBLEM will do, and attack its evaluator. Exits 1 on a fault.

    \b
    harness check circle_packing
    """
    folder = find_problem(problem)
    found = []
    for each in _findings(read_problem(folder, overrides), folder, sandbox is not False):
        found.append(each._asdict())
        click.echo(inert(f"{each.level:<4}  {each.subject}: {each.text}"), err=as_json)
    passed = all(each["level"] != "fail" for each in found)
    verdict = "The problem is ready." if passed else "Mend what failed before you start a run."
    click.echo(json.dumps({"ok": passed, "findings": found}) if as_json else verdict)
    sys.exit(not passed)


def _findings(problem: Problem, folder: Path, confined: bool) -> Iterator[Finding]:
    skills = read_skills(Path.cwd(), folder, occasions(problem.manifest))
    counts = f"{len(skills.directives)} directives and {len(skills.strategies)} strategies apply"
    yield Finding("skills", "ok", counts)
    with judging(problem, folder, confined) as judge:
        if confined:
            yield Finding("sandbox", "ok", "the canary is kept in, and can do what is allowed")
        else:
            yield Finding("sandbox", "look", "none: candidates can do all that you can")
        yield from _try_seed(judge)


def _try_seed(judge: Judge) -> Iterator[Finding]:
    problem, manifest = judge.problem, judge.manifest
    editable = sum(map(EditRules(problem).is_editable, problem.seed))
    text = f"agents may change {editable} of the seed's {len(problem.seed)} files"
    yield Finding("edits", "ok" if editable else "look", text)
    yield from _secrecy(problem)
    seeds = {split: judge.score({}, split, {}) for split in manifest.evaluator.splits}
    for split, verdict in seeds.items():
        yield _seed(f"seed on {split}", verdict, manifest)
    for index in range(len(manifest.evaluator.stages)):
        yield _seed(f"seed at stage {index + 1}", judge.measure({}, "stage", index, {}), manifest)
    if any(verdict.score is None for verdict in seeds.values()):
        return
    ranked = [seeds[manifest.evaluator.ranking_split]]
    yield _noise(judge, ranked)
    yield from _pruning(manifest, ranked[0])
    # Where the candidate runs inside the code that checks it, what comes out is no answer.
    if manifest.evaluator.isolated:
        yield from _attacks(judge, seeds["train"])
    again = mean(each.seconds for each in ranked[1:])
    first = max(again, *(each.seconds for each in seeds.values()))
    is_noisy = not are_equal([each.score or 0 for each in ranked])
    yield from _forecast(manifest, _Pace(judge.build({}).seconds, first, again, is_noisy))


def _secrecy(problem: Problem) -> Iterator[Finding]:
    evaluator = problem.manifest.evaluator
    if not evaluator.isolated:
        text = "the candidate runs inside the evaluator's process, so it can fake its score"
        yield Finding("isolation", "look", text)
    if len(evaluator.splits) > 1 and evaluator.visible and not any(map(is_hidden, problem.files)):
        text = "agents could rebuild every split: any file in hidden/ makes the seeds secret"
        yield Finding("splits", "look", text)


def _seed(subject: str, verdict: Verdict, manifest: Manifest) -> Finding:
    if verdict.score is None:
        is_evaluators = verdict.kind == "evaluator_error" or verdict.may_be_evaluators
        if manifest.workspace.seed_may_fail and not is_evaluators:
            text = f"{verdict.kind}, as it may, so the evaluator is untried: {verdict.reason}"
            return Finding(subject, "look", text)
        return Finding(subject, "fail", f"{verdict.kind}: {verdict.reason}")
    limits, seconds = manifest.limits, verdict.seconds / manifest.evaluator.repeats
    text = (
        f"{verdict.score:.10g} in {seconds:.2f} s, {seconds / limits.candidate_seconds:.0%} of "
        f"limits.candidate_seconds and {seconds / limits.evaluator_seconds:.0%} of "
        f"limits.evaluator_seconds, and within {limits.memory_mb} MB and every other cap"
    )
    if seconds > limits.candidate_seconds / 2:
        return Finding(subject, "look", f"{text}; a slightly slower candidate may time out")
    return Finding(subject, "ok", text)


def _noise(judge: Judge, verdicts: list[Verdict]) -> Finding:
    """Adds its own measurements of the seed to the one that it is given."""
    scores = [verdicts[0].score or 0]
    while are_equal(scores) or len(scores) < _NOISY_MEASUREMENTS:
        with doing("measuring the noise"):
            verdicts.append(again := judge.measure({}, "race", len(scores) - 1, {}))
        if again.score is None:
            reason = again.full_reason
            return Finding("noise", "fail", f"on another random seed, {again.kind}: {reason}")
        scores.append(again.score)
        if is_exact(scores, again.seconds):
            return Finding("noise", "ok", f"none: {len(scores)} random seeds give the same score")
    text = (
        f"the seed scores {mean(scores):.6g} with a standard deviation of {stdev(scores):.2g}, "
        "so leaders will be raced; evaluator.repeats lowers the noise"
    )
    return Finding("noise", "ok", text)


def _pruning(manifest: Manifest, seed: Verdict) -> Iterator[Finding]:
    if (bar := manifest.pruning_bar) is not None:
        passes = manifest.objective.sign * ((seed.score or 0) - bar) >= 0
        text = f"a lineage that is worse than {bar:.6g} dies, unless it is the best"
        yield Finding("pruning", "ok", text if passes else f"{text}; the seed is worse")


def _attacks(judge: Judge, seed: Verdict) -> Iterator[Finding]:
    objective, base = judge.manifest.objective, seed.score or 0
    # Timing differs even on the same random seed, and must not pass for a gain.
    margin = 3 * abs((judge.score({}, "train", {}).score or 0) - base) + 1e-9 * abs(base)
    with doing("trying spoiled answers"):
        tried = {name: judge.score({}, "train", {}, attack=name) for name in IMPOSSIBLE | DOUBTFUL}
    gains = {
        name: -inf if verdict.score is None else objective.sign * (verdict.score - base)
        for name, verdict in tried.items()
        if verdict.score is None or SPOILED in verdict.notes
    }
    if all(abs(gain) <= margin for gain in gains.values()):
        text = "no spoiled answer changes the score; fine if it comes from callbacks or files"
        yield Finding("attacks", "look", text)
        return
    suspects = {name: gain for name, gain in gains.items() if gain >= -margin}
    for name, gain in suspects.items():
        score = tried[name].score or 0
        text = f"scores {score:.10g}, {'better than' if gain > margin else 'as well as'} the seed"
        record = objective.benchmark
        is_record = record is not None and objective.sign * (score - record) > margin < gain
        if name in IMPOSSIBLE or is_record:
            yield Finding(f"attack: {name}", "fail", f"{text}. Raise Invalid for such an answer")
        else:
            yield Finding(f"attack: {name}", "look", f"{text}; fine if that is a legal answer")
    harmless = len(gains) - len(suspects)
    yield Finding(
        "attacks", "ok", f"{harmless} of {len(gains)} spoiled answers fail or score worse"
    )


def _forecast(manifest: Manifest, pace: _Pace) -> Iterator[Finding]:
    budget, population = manifest.budget, manifest.search.population
    by_generations = inf if budget.generations is None else budget.generations * population
    attempts = min(by_generations, inf if budget.attempts is None else budget.attempts)
    caps = [f"${budget.usd:g}"] if budget.usd is not None else []
    caps += [f"{budget.tokens:,} tokens"] if budget.tokens is not None else []
    count = f"at most {attempts:,} sessions" if attempts < inf else "any number of sessions"
    if reviewer_of(manifest, ["api"]):  # Any model would do.
        count += " (and a model's reviews of new leaders)"
    cost = f"at most {' and '.join(caps)}" if caps else "no cap on their cost: set budget.usd"
    yield Finding("cost", "ok" if caps else "look", f"{count}, and {cost}")
    yield from _duration(manifest, attempts, pace)


def _duration(manifest: Manifest, attempts: float, pace: _Pace) -> Iterator[Finding]:
    limits, evaluator, population = manifest.limits, manifest.evaluator, manifest.search.population
    splits = len({"train", evaluator.ranking_split}) + len(evaluator.stages)
    # A new program is built and tested too, which one that is measured again is not.
    fresh = pace.build + pace.first
    in_session = min(limits.session_seconds, limits.session_evaluations * fresh)
    scoring = fresh + (splits - 1) * pace.again
    count = int(min(attempts, _MOST_ATTEMPTS))
    slowest = evaluator.repeats * limits.candidate_seconds
    each = limits.session_seconds + pace.build + splits * slowest
    searching = attempts / population * each
    longest = 60 * (manifest.budget.minutes or inf) + each
    plan = partial(most_measurements, manifest, count, pace.is_noisy)
    searched = min(searching, longest, _MOST_ATTEMPTS * each)
    again, slowly = plan(pace.again, searched), plan(slowest, searched)
    parts = {"the seed": scoring + pace.again * (manifest.kind != "puzzle")}
    parts |= {"attempts": count * scoring, "evaluations within sessions": count * in_session}
    parts |= {name: number * pace.again for name, number in again.items()}
    parts["the final"] += fresh - pace.again  # It begins with a clean build.
    if attempts < inf:
        listed = ", ".join(f"{_span(each)} for {name}" for name, each in parts.items() if each)
        text = f"up to {_span(sum(parts.values()))} at the seed's pace, builds included: {listed}"
        yield Finding("measuring", "ok", text)
    searching = min(searching + slowly.pop("races") * slowest, longest)
    closing = sum(slowly.values())
    seconds = parts["the seed"] + searching + closing * slowest + pace.build
    text = (
        f"{_span(seconds)} with {population} jobs, if every session and candidate uses all its time"
    )
    yield Finding("duration", "ok", text if seconds < inf else "no cap: see budget.minutes")


def _span(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
