"""`compare`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from harness.agents.registry import free_agent
from harness.cli.common import (
    emit,
    generations_option,
    json_option,
    population_option,
    sandbox_option,
    set_option,
    shorthands,
)
from harness.errors import Fault, UserError
from harness.events import Event
from harness.manifest import Settings
from harness.problem import find_problem, read_problem
from harness.run.comparing import Arm, Comparison, arms_of
from harness.run.launching import Options
from harness.search import comparison
from harness.store.runs import StoredRun
from harness.ui import standings, text, views


@click.command()
@click.argument("problem")
@click.option("--policy", "policies", multiple=True, help="A search policy.")
@click.option("--agent", "agents", multiple=True, help="An agent, as for start.")
@click.option("--skills", multiple=True, metavar="DIR", help="Stands in for ./skills; or none.")
@click.option("--vary", "varied", multiple=True, metavar="KEY=VALUE", help="Any other key.")
@click.option("--seeds", type=click.IntRange(2, 1000), default=5, help="Runs of each arm: 5.")
@generations_option
@population_option
@click.option("--jobs", type=click.IntRange(1, 4096), help="Attempts that run at once.")
@click.option("--name", help="Names the runs. With the same name, a comparison goes on.")
@set_option
@sandbox_option
@json_option
def compare(
    problem: str,
    seeds: int,
    generations: int | None,
    population: int | None,
    jobs: int | None,
    name: str | None,
    overrides: tuple[str, ...],
    sandbox: bool | None,
    as_json: bool,
    **choices: tuple[str, ...],
) -> None:
    """Run policies, agents or skill sets on PROBLEM, each with the same budget and seeds.

    Each combination of --policy, --agent, --skills and --vary is an arm. The budget is for each
    run, so the whole costs that many times more.

    \b
    harness compare circle_packing --policy generations --policy independent
    harness compare my_problem --agent claude --skills none --skills ./skills --seeds 3
    """
    folder, arms = find_problem(problem), arms_of(**choices)
    overrides += shorthands(generations, population)
    manifest = read_problem(folder, overrides).manifest
    agents = manifest.search.agents or (free_agent(manifest),)
    trial = Comparison(folder, name, Options(agents, overrides, jobs, sandbox))
    manifests = [trial.check(arm) for arm in arms]
    if len({(each.objective.direction, each.objective.metric) for each in manifests}) > 1:
        raise UserError("--vary", "the arms must have one goal", "Vary a key of the search instead")
    manifest, caps = manifests[0], list(map(trial.most_usd, arms, manifests))
    cost = "no cap on dollars" if None in caps else f"${seeds * sum(filter(None, caps)):g} at most"
    _say(f"Comparison {trial.name}: {len(arms)} arms on {seeds} seeds, {cost}.")
    if not choices["agents"]:
        _say(f"No agent was given, so every arm uses {', '.join(agents)}. See --agent.")
    first = manifest.search.seed
    traces, runs = _run_all(trial, arms, range(first, first + seeds))
    result = comparison.compare(traces, manifest.objective.sign)
    for arm in result["arms"]:
        arm["runs"] = runs[arm["arm"]]
    result |= {"name": trial.name, "plots": standings.save_plots(result, manifest, trial.folder)}
    emit(result, as_json, standings.as_text)


def _run_all(
    trial: Comparison, arms: list[Arm], seeds: range
) -> tuple[dict[str, list[comparison.Trace]], dict[str, list[str]]]:
    traces: dict[str, list[comparison.Trace]] = {arm.label: [] for arm in arms}
    names: dict[str, list[str]] = {arm.label: [] for arm in arms}
    audience = _Notices()
    # The arms take turns, so that a model or a machine that drifts affects them alike.
    for seed in seeds:
        for index, arm in enumerate(arms, 1):
            run = trial.run(index, arm, seed, audience.stage)
            status, again = views.status(run), f"Repeat the command with --name {trial.name}"
            if status["state"] == "interrupted":
                _say(f"Interrupted. {again} to go on.")
                sys.exit(130)
            if status["state"] == "failed":
                raise Fault(f"{run.name} failed: {status['stop_reason']}. {again} to go on.")
            traces[arm.label].append(comparison.trace(run.state, status["best"]["score"]))
            names[arm.label].append(run.name)
            _say(f"{run.name} ({arm.label}): {text.number(status['best']['score'])}")
    return traces, names


class _Notices:
    """Says what a run's user should know, once for all the runs."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    @contextmanager
    def stage(self, run: StoredRun, settings: Settings) -> Iterator["_Notices"]:
        yield self

    def show(self, event: Event) -> None:
        pass

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            _say(text)


def _say(line: str) -> None:
    click.echo(text.inert(line), err=True)
