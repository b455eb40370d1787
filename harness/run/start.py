"""Sets a run up, new or resumed, hands it to the main loop, and cleans up after it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from harness.agents.registry import find_agent
from harness.cancellation import Cancellation
from harness.errors import Fault, UserError, some
from harness.events import Event, RunStarted
from harness.files import folders_of
from harness.git import repository_of
from harness.judge.kit_versions import kit_versions
from harness.manifest import Manifest, Settings
from harness.model import ANSWER, Blobs, Changes, differing, overlay
from harness.problem.contents import Problem, seed_folder
from harness.problem.environment import seed_notices
from harness.problem.load import read_answer, read_problem
from harness.resolved_agent import default_agent, resolve, reviewer_of
from harness.run.cluster import connected
from harness.run.driver import Driver, Planner, Recorder
from harness.run.judging import beginning, proven_sandbox
from harness.run.pool import LocalPool, Pool
from harness.run.resume import clear_scratch, recover_sessions, resumption, stored_problem
from harness.run.worker import FairSemaphore, Machine, reread
from harness.sandbox.sandbox import VARIABLE, Sandbox
from harness.sandbox.spec import ProcessSpec
from harness.sandbox.system import cores
from harness.search import orchestrator
from harness.search.policies import policy_of
from harness.search.prompt import distil
from harness.search.skills import read_skills
from harness.search.state import Attempt
from harness.store import scratch
from harness.store.database import refuse_exposed_password
from harness.store.journal import LeaseLost, pack
from harness.store.runs import StoredRun, create_run, home, open_run
from harness.store.upstream import Upstream, find_checkout, folder_of


class Display(Protocol):
    def show(self, event: Event) -> None: ...
    def say(self, text: str) -> None: ...


@dataclass(frozen=True)
class Options:
    agents: Sequence[str] = ()
    overrides: Sequence[str] = ()
    jobs: int | None = None
    sandbox: bool | None = None
    ray: str | None = None  # A cluster's address, "local" or "none".
    origin: str | None = None  # For `start`: the RUN or RUN:ATTEMPT whose program is the seed.
    answer: Path | None = None  # For `start`: a file with the answer to begin from.
    cwd: str | None = None  # For `start`: where ./skills is, if not here.
    rescore: bool = False  # For `resume`: adopt the problem as it now is.
    # For runs that work side by side in one process: what ends them, and their cores.
    cancellation: Cancellation | None = None
    semaphore: FairSemaphore | None = None


OpenDisplay = Callable[[StoredRun, Settings], AbstractContextManager[Display]]


def start_run(
    folder: Path,
    name: str | None,
    options: Options,
    open_display: OpenDisplay,
    choose_agent: Callable[[Manifest], str] = default_agent,
) -> StoredRun:
    problem = read_problem(folder, options.overrides)
    manifest, checkout = problem.manifest, find_checkout(folder, problem)
    skills = read_skills(cwd := Path(options.cwd or os.getcwd()), folder)
    blobs: Blobs = {}
    origin, notes, replaced, of_origin = None, "", "", list[str]()
    own, answer, is_resized = problem, problem.answer or None, False
    if options.origin:
        earlier, attempt = _origin(options.origin)
        origin, notes = f"{earlier.name}:{attempt.number}", distil(earlier.state, skills)
        changes, of_origin = _inherited(earlier, attempt, folder, problem)
        if manifest.objective.record:
            answer = earlier.blob(earlier.state.answer_from(attempt.number)) or answer
            if file := changes.get(ANSWER):  # That run took it for a part of the program.
                answer = file.content
            changes = {path: file for path, file in changes.items() if path != ANSWER}
            is_resized = earlier.state.manifest.params != manifest.params
        replaced = pack({path: problem.seed.get(path) for path in changes}, blobs)
        problem = replace(problem, seed=overlay(problem.seed, changes))
    if options.answer:
        answer = read_answer(options.answer, manifest)
    sets_size = any(each.startswith("params") for each in options.overrides)
    must_score, confined = None if sets_size else options.answer, options.sandbox is not False
    begun = beginning(own, folder, confined, answer, must_score, is_resized, blobs)
    if begun.refusal:
        of_origin.append(
            f"The answer to begin from does not score here ({begun.refusal}). "
            f"The agents get it as {ANSWER}, to adapt."
        )
    problem = replace(problem, answer=b"")
    settings = Settings(
        manifest=manifest,
        overrides=tuple(options.overrides),
        agents=tuple(options.agents or manifest.search.agents or [choose_agent(manifest)]),
        sandbox=options.sandbox is not False,
        sandbox_backend=os.environ.get(VARIABLE),
        ray=_cluster(options.ray, None),
        source=str(folder),
        cwd=str(cwd),
        home=str(home()),
        kit_versions=kit_versions(problem),
        salt=problem.salt,
        checkout=checkout,
        origin=origin,
        replaced=replaced,
        notes=notes,
        beginning=begun,
    )
    settings = _with_reviewer(_with_jobs(settings, options.jobs))
    with _prepared(settings, problem) as (sandbox, notices):
        run = create_run(name, folder.name)
        with run.driving():
            if run.state.created_at:  # Another `start` came first.
                raise UserError(f"--name {name}", "a run of this name exists", "Choose another")
            if blobs:
                run.journal.keep(blobs)
            with open_display(run, settings) as display:
                for notice in (*of_origin, *notices, *run.journal.db.warnings()):
                    display.say(notice)
                _drive_to_end(run, problem, settings, sandbox, display, options)
    return run


def resume_run(run: StoredRun, options: Options, open_display: OpenDisplay) -> StoredRun:
    with run.driving():
        before = run.state.settings
        kept = (each for each in before.overrides if not each.strip().startswith("search.planner"))
        overrides = (*kept, *options.overrides)
        problem, rescore, notices = resumption(run, overrides, options.rescore)
        changed = {
            "manifest": problem.manifest,
            "overrides": overrides,
            "kit_versions": kit_versions(problem),
            "salt": problem.salt,
            "ray": _cluster(options.ray, before.ray),
            "agents": tuple(options.agents or before.agents),
            "sandbox": before.sandbox if options.sandbox is None else options.sandbox,
            "sandbox_backend": os.environ.get(VARIABLE) or before.sandbox_backend,
        }
        if problem.seed != run.seed:
            changed["checkout"] = find_checkout(Path(before.source), problem)
        chosen_before = None if before.jobs == _with_jobs(before, None).jobs else before.jobs
        settings = _with_jobs(before.model_copy(update=changed), options.jobs or chosen_before)
        settings = _with_reviewer(settings)
        with (
            _prepared(settings, problem) as (sandbox, more),
            open_display(run, settings) as display,
        ):
            for notice in (*notices, *more, *run.journal.db.warnings()):
                display.say(notice)
            _drive_to_end(run, problem, settings, sandbox, display, options, rescore)
    return run


def _drive_to_end(
    run: StoredRun,
    problem: Problem,
    settings: Settings,
    sandbox: Sandbox,
    display: Display,
    options: Options,
    rescore: bool = False,
) -> None:
    """Returns once the run has finished, failed or been interrupted. The caller holds its lease."""
    folder = scratch.make(run.scratch)
    run.journal.db.say = display.say
    recorder = Recorder(run, display.show)
    # Sessions in flight are read by the rules that they began under.
    before = stored_problem(run) if run.state.in_session else problem
    with _resumable(run):
        recorder.branches.rebuild()
        if run.state.created_at:
            recorder.take_requests()  # A `stop` meant for the last driver ends here.
        blobs: Blobs = {}
        keys = pack(problem.files, blobs), pack(problem.seed, blobs)
        recorder.record(RunStarted(settings, *keys, rescore, keeps_pruned=True), blobs)
        machine = Machine(folder, problem, sandbox, recorder.branches.repo.git_dir)
        machine.semaphore = options.semaphore or machine.semaphore
        planner = Planner(run, problem, display.say)
        with closing(machine.disk), _pool(run, machine) as pool, pool.cancellation.on_signals():
            driver = Driver(recorder, planner, pool)
            if options.cancellation:
                options.cancellation.on_cancel(pool.cancellation.cancel)
            recover_sessions(recorder, planner.skills, before, machine, pool)
            if revision := reread(run, problem):
                recorder.record(*revision)
            clear_scratch(run, keep=run.scratch)
            driver.drive()  # If it raises, the slots stay: they may hold unsaved work.
            pool.tidy()
        clear_scratch(run)


def _pool(run: StoredRun, machine: Machine) -> AbstractContextManager[Pool]:
    if run.state.settings.ray:
        from harness.run.ray import RayPool

        return closing(RayPool(run, machine))
    return closing(LocalPool(run, machine))


@contextmanager
def _resumable(run: StoredRun) -> Iterator[None]:
    try:
        yield
    except LeaseLost:
        raise
    except (Fault, OSError) as error:
        cause = str(error).rstrip(".")
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.filename or run.folder}: {error.strerror}"
        if not run.state.created_at:
            raise Fault(f"{cause}. The run has not begun.") from None
        way_on = f"Once that is mended, go on with: harness resume {run.name}"
        if not run.folder.exists():
            cause = f"{run.folder}: it was moved or removed"
            way_on = f"From where it is now, go on with: harness resume {run.name}"
        raise Fault(f"{cause}. The run has stopped, and its work is kept. {way_on}") from None


@contextmanager
def _prepared(settings: Settings, problem: Problem) -> Iterator[tuple[Sandbox, list[str]]]:
    """All that can be refused is refused here, before the run is touched."""
    source = Path(settings.source)
    notices = check_settings(settings) + seed_notices(problem, source)
    with (
        proven_sandbox(
            source, settings.sandbox, problem, Path(settings.cwd), backend=settings.sandbox_backend
        ) as sandbox,
        connected(settings.ray, settings.manifest.limits) as of_cluster,
    ):
        if settings.sandbox:
            refuse_exposed_password(partial(_run_within, sandbox))
        yield sandbox, notices + sandbox.notices + of_cluster


def _run_within(sandbox: Sandbox, command: str) -> str:
    policy, variables = sandbox.permissions([], []), {"PATH": os.defpath}
    launch = ProcessSpec("/", variables, policy, argv=("sh", "-c", command), keep_bytes=1 << 24)
    return sandbox.runner_for(_run_within).run(launch).stdout


def _cluster(given: str | None, before: str | None) -> str | None:
    return None if given == "none" else given or before


def check_settings(settings: Settings) -> list[str]:
    """Refuses what cannot run, and gives what the user should know before the first session."""
    policy_of(settings)
    orchestrator.check(settings.manifest)
    notices = [
        f"Agent {name}: {find_agent(name, settings.manifest).check()}."
        for name in settings.every_agent
    ]
    if not settings.manifest.evaluator.isolated:
        notices.append(
            "Weaker guarantee: the candidate runs inside the code that checks it, "
            "so it could fake its score."
        )
    if settings.reviewer:
        notices.append(
            f"{settings.reviewer} reviews each new leader, within the budget (search.reviewer)."
        )
    if name := settings.manifest.search.orchestrator:
        notices.append(f"{name} decides each generation, within the budget.")
    if not settings.sandbox:
        notices.append("No sandbox: agents and candidates can do all that you can.")
    return notices


def _with_reviewer(settings: Settings) -> Settings:
    reviewer = reviewer_of(settings.manifest, settings.agents)
    return settings.model_copy(update={"reviewer": reviewer})


def _with_jobs(settings: Settings, jobs: int | None) -> Settings:
    """A model's sessions wait on the network, so all run at once. The others each need a core."""
    manifest = settings.manifest
    is_local = all(resolve(each, manifest).is_free for each in settings.agents)
    most = max(2, cores()) if is_local and not settings.ray else manifest.search.population
    return settings.model_copy(update={"jobs": jobs or min(most, manifest.search.population)})


def _origin(origin: str) -> tuple[StoredRun, Attempt]:
    name, _, number = origin.partition(":")
    if number and not number.isdecimal():
        raise UserError(f"--from {origin}", f"{number} is no attempt", "Write it as RUN:NUMBER")
    run = open_run(name)
    attempt = run.made(int(number)) if number else run.state.best or run.state.seed
    if attempt.revoked:
        raise UserError(f"--from {origin}", f"it was revoked ({attempt.revoked})", "Choose another")
    return run, attempt


def _inherited(
    run: StoredRun, attempt: Attempt, source: Path, problem: Problem
) -> tuple[Changes, list[str]]:
    """What the attempt changes in today's seed, and what the user should know of that."""
    folder, before, today = seed_folder(source, problem.manifest), folder_of(run), problem.seed
    upstream, name = Upstream(run, folder), f"{run.name}:{attempt.number}"
    has_history = upstream.checkout and upstream.has(upstream.checkout.commit)
    is_another = folder != before and before.is_dir()
    if is_another and (not has_history or repository_of(before) == upstream.top):
        # Another problem's seed is no later version of the run's, so there is nothing to merge.
        program = overlay(run.seed, run.changes(attempt.number))
        return {path: program.get(path) for path in differing(program, today)}, []
    rebased = upstream.rebase(attempt, today)
    changes = {path: file for path, file in rebased.files.items() if file != today.get(path)}
    merged = overlay(today, changes)
    if conflicts := rebased.conflicts or sorted(folders_of(merged) & {*merged}):
        cause = f"its changes conflict with yours in {', '.join(conflicts)}"
        remedy = f"Merge the two by hand (`harness apply {run.name} --to DIR` writes its program)"
        if upstream.top and attempt is run.state.best:
            remedy = f"Run `harness export {run.name}`, merge its branch, and start again"
        raise UserError(f"--from {name}", cause, remedy)
    notices = []
    if paths := differing(upstream.seed, today):
        notices.append(f"The changes of {name} are merged with yours to {some(paths)}.")
    if paths := rebased.overruled:
        notices.append(f"You reverted or rewrote changes of {name} in {some(paths)}: that stands.")
    return changes, notices
