"""`start` and `resume`, short of their command lines."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from harness.agents.registry import find_agent, free_agent
from harness.errors import UserError
from harness.manifest import Manifest, Settings
from harness.problem import Problem, read_problem
from harness.problem.contents import MANIFEST
from harness.problem.parsing import parse_manifest
from harness.run.driver import Audience, conduct, proven_sandbox
from harness.search.policies import find_policy
from harness.skills import read_skills
from harness.store.packing import unpack_files
from harness.store.runs import StoredRun, create_run

# A change to any of these would put scores that cannot be compared in one ranking.
_SCORING_KEYS = ("objective.direction", "objective.metric", "params", "evaluator", "workspace")


@dataclass(frozen=True)
class Options:
    agents: Sequence[str] = ()
    overrides: Sequence[str] = ()
    jobs: int | None = None
    sandbox: bool | None = None


Stage = Callable[[StoredRun, Settings], AbstractContextManager[Audience]]


def start(
    folder: Path,
    name: str | None,
    options: Options,
    stage: Stage,
    choose_agent: Callable[[Manifest], str] = free_agent,
) -> StoredRun:
    problem = read_problem(folder, options.overrides)
    manifest = problem.manifest
    read_skills(Path.cwd(), folder)
    settings = Settings(
        manifest=manifest,
        overrides=tuple(options.overrides),
        agents=tuple(options.agents or manifest.search.agents or [choose_agent(manifest)]),
        jobs=options.jobs or _default_jobs(manifest),
        sandbox=options.sandbox is not False,
        source=str(folder),
        cwd=os.getcwd(),
    )
    notices = _check(settings)
    with proven_sandbox(folder, settings.sandbox) as sandbox:
        run = create_run(name, folder.name)
        with run.driving(), stage(run, settings) as audience:
            for notice in notices:
                audience.say(notice)
            conduct(run, problem, settings, sandbox, audience)
    return run


def resume(run: StoredRun, options: Options, stage: Stage) -> StoredRun:
    with run.driving():
        before = run.state.settings
        overrides = (*before.overrides, *options.overrides)
        problem = _problem_to_resume(run, overrides)
        changed = {
            "manifest": problem.manifest,
            "overrides": overrides,
            "agents": tuple(options.agents or before.agents),
            "jobs": options.jobs or before.jobs,
            "sandbox": before.sandbox if options.sandbox is None else options.sandbox,
        }
        settings = before.model_copy(update=changed)
        notices = _check(settings)
        with (
            proven_sandbox(Path(settings.source), settings.sandbox) as sandbox,
            stage(run, settings) as audience,
        ):
            for notice in notices:
                audience.say(notice)
            conduct(run, problem, settings, sandbox, audience)
    return run


def _problem_to_resume(run: StoredRun, overrides: Sequence[str]) -> Problem:
    state, source = run.state, Path(run.state.settings.source)
    files = unpack_files(state.started.problem, run.journal.blob)
    manifest = parse_manifest(files[MANIFEST].content, source / MANIFEST, overrides)
    for key in _SCORING_KEYS:
        if attrgetter(key)(manifest) != attrgetter(key)(state.manifest):
            raise UserError(run.name, f"{key} cannot change within a run", "Start a new run")
    return Problem(manifest, files, run.seed)


def _check(settings: Settings) -> list[str]:
    """Refuses what cannot run, and gives what the user should know before the first session."""
    find_policy(settings.manifest.search.policy)
    notices = [
        f"Agent {name}: {find_agent(name, settings.manifest).check()}." for name in settings.agents
    ]
    if not settings.sandbox:
        notices.append("No sandbox: agents and candidates can do all that you can.")
    return notices


def _default_jobs(manifest: Manifest) -> int:
    """More evaluations than cores would slow each other into their time limits."""
    return min(manifest.search.population, max(2, len(os.sched_getaffinity(0))))
