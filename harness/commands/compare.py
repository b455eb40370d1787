"""`compare`: one ordinary run for each problem, arm and seed."""

import json
import re
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path
from statistics import mean
from typing import Any

import click

from harness.cancellation import Cancellation
from harness.commands.common import (
    emit,
    generations_option,
    json_option,
    population_option,
    sandbox_option,
    set_option,
    shorthands,
    tell,
)
from harness.errors import Fault, UserError, writing
from harness.events import Event
from harness.files import replace_file
from harness.judge.kit_versions import kit_versions
from harness.manifest import Manifest, Settings, changed_key
from harness.model import Purpose, digest
from harness.problem.contents import Problem
from harness.problem.load import find_problem, read_problem
from harness.resolved_agent import default_agent, resolve, reviewer_of
from harness.run.cluster import connected, room
from harness.run.judging import judging
from harness.run.resume import stored_problem
from harness.run.start import Options, check_settings, resume_run, start_run
from harness.run.worker import FairSemaphore
from harness.sandbox.system import cores
from harness.search.state import RACE_ROUNDS
from harness.store.runs import StoredRun, check_name, home, make_home, open_run, run_names
from harness.ui import comparison, paper, text
from harness.ui.comparison import RESULT, Trace, folder_of

_MOST_ARMS, _MOST_PROBLEMS = 24, 200


@dataclass(frozen=True)
class Arm:
    label: str = ""
    overrides: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    skills: str | None = None  # A folder that stands in for ./skills, or "none".

    def __add__(self, other: "Arm") -> "Arm":
        return Arm(
            ", ".join(filter(None, [self.label, other.label])),
            self.overrides + other.overrides,
            self.agents + other.agents,
            self.skills or other.skills,
        )


def arms_of(
    fewest: int,
    policies: Sequence[str],
    agents: Sequence[str],
    skills: Sequence[str],
    varied: Sequence[str],
) -> list[Arm]:
    """Every combination. What is given only once holds for all arms, and is in no label."""
    keys = dict.fromkeys(each.partition("=")[0] for each in varied)
    dimensions = [
        [Arm(each, (f"search.policy={_absolute(each)}",)) for each in policies],
        [Arm(each, agents=(each,)) for each in agents],
        [Arm(f"skills {each}", skills=each) for each in skills],
        *([Arm(each, (each,)) for each in varied if each.partition("=")[0] == key] for key in keys),
    ]
    choices = [
        distinct if len(distinct) > 1 else [replace(distinct[0], label="")]
        for each in dimensions
        if (distinct := list(dict.fromkeys(each)))
    ]
    arms = [sum(each, Arm()) for each, _ in zip(product(*choices), range(_MOST_ARMS + 1))]
    if not fewest <= len(arms) <= _MOST_ARMS:
        remedy = "Give --policy, --agent, --skills or --vary a few times"
        raise UserError("compare", f"it needs from {fewest} to {_MOST_ARMS} arms", remedy)
    return [replace(each, label=each.label or "all runs") for each in arms]


@dataclass(frozen=True)
class Case:
    """A problem, at one value of each swept key."""

    label: str
    folder: Path
    overrides: tuple[str, ...]

    @property
    def slug(self) -> str:
        """For its runs' names. Two labels must never give the same."""
        plain = re.sub(r"[ =]", "-", self.label.replace("params.", ""))
        if re.fullmatch(r"[a-z0-9_-]{1,40}", plain):
            return plain
        return re.sub(r"\W+", "-", plain)[:33] + "-" + digest(self.label.encode())[:6]


def _values(listed: str) -> list[str]:
    """A comma inside brackets belongs to its value."""
    values: list[str] = []
    for part in listed.split(","):
        if values and sum(map(values[-1].count, "[{")) > sum(map(values[-1].count, "]}")):
            values[-1] += f",{part}"
        else:
            values.append(part)
    return [each.strip() for each in values if each.strip()]


def cases_of(problems: Sequence[str], sweeps: Sequence[str], varied: Sequence[str]) -> list[Case]:
    values: dict[str, list[str]] = {}
    for sweep in sweeps:
        key, _, listed = sweep.partition("=")
        if not (found := _values(listed)):
            raise UserError(f"--sweep {sweep}", "it has no values", "Write it as params.n=10,20")
        if key == "search.seed" or key in (each.partition("=")[0] for each in varied):
            raise UserError(f"--sweep {sweep}", "the runs differ in this key already", "Drop it")
        values.setdefault(key, []).extend(f"{key}={each}" for each in found)
    folders = {find_problem(each): each for each in problems}
    names = [each.name for each in folders]
    cases = [
        Case(" ".join([folder.name if names.count(folder.name) == 1 else given, *own]), folder, own)
        for (folder, given), own in product(
            folders.items(), product(*map(dict.fromkeys, values.values()))
        )
    ]
    if len(cases) > _MOST_PROBLEMS:
        raise UserError("compare", f"it takes {_MOST_PROBLEMS} problems at most", "Sweep less")
    return cases


@dataclass(frozen=True)
class Task:
    """One run of a comparison."""

    name: str
    case: Case
    arm: Arm
    manifest: Manifest
    options: Options
    seed: int
    is_timed: bool

    @property
    def most_usd(self) -> float | None:
        """None is no limit."""
        agents = _settings(self.manifest, self.options.agents).every_agent
        is_free = all(resolve(each, self.manifest).is_free for each in agents)
        return 0 if is_free else self.manifest.budget.usd

    def made(self, run: StoredRun) -> bool:
        was, options = run.state.settings, self.options
        asked = (str(self.case.folder), options.overrides, options.agents)
        return (was.source, was.overrides, was.agents) == asked and options.cwd in (None, was.cwd)


class Comparison:
    def __init__(
        self, name: str | None, cases: list[Case], arms: list[Arm], seeds: int, shared: Options
    ) -> None:
        """All that can be refused is refused here, so that a slip in the last run costs nothing."""
        self._existing, self._shared, self._notices = set(run_names()), shared, _Notices()
        self._asked = digest(repr((cases, arms, shared.overrides)).encode())
        self.name = name or self._choose_name()
        self.folder = folder_of(self.name)
        self.traces: dict[str, Trace] = {}  # Of the runs that have finished.
        rows = [
            row for case in cases for row in self._plan(case, arms, seeds, is_alone=len(cases) == 1)
        ]
        # Problems and arms take turns, so that a model or a machine that drifts affects them alike.
        self.rounds = list(zip(*rows))
        self.tasks = [task for tasks in self.rounds for task in tasks]
        if len({task.name for task in self.tasks}) < len(self.tasks):
            raise UserError("compare", "two problems have nearly the same name", "Rename one")

    def _choose_name(self) -> str:
        """That of the same command if it did not get to its end, or else a new one."""
        for name in (f"compare-{number}" for number in count(1)):
            if result := comparison.load(folder_of(name)):
                if result["asked"] == self._asked and not result["is_complete"]:
                    break
            elif not any(each.startswith(f"{name}-") for each in self._existing):
                break
        return name

    def _plan(self, case: Case, arms: list[Arm], seeds: int, is_alone: bool) -> list[list[Task]]:
        """For each arm, a task for each seed."""
        rows: list[list[Task]] = []
        for index, arm in enumerate(arms, 1):
            overrides = (*self._shared.overrides, *case.overrides, *arm.overrides)
            problem = read_problem(case.folder, overrides)
            manifest = problem.manifest
            agents = arm.agents or manifest.search.agents or (default_agent(manifest),)
            _check(arm, _settings(manifest, agents, overrides))
            if rows and _goal(manifest) != _goal(rows[0][0].manifest):
                remedy = "Vary a key of the search instead"
                raise UserError("--vary", "the arms must have one goal", remedy)
            skills_home = self.folder / f"arm{index}-{Path(arm.skills or '').resolve().name}"
            options = replace(self._shared, agents=agents, cwd=arm.skills and str(skills_home))
            first = (rows[0][0].manifest if rows else manifest).search.seed
            is_timed = _is_timed(problem)
            rows.append([])
            for seed in range(first, first + seeds):
                own = replace(options, overrides=(*overrides, f"search.seed={seed}"))
                stems = [self.name, f"{self.name}-{case.slug}"][:: 1 if is_alone else -1]
                names = [f"{stem}-arm{index}-seed{seed}" for stem in stems]
                task = Task(names[0], case, arm, manifest, own, seed, is_timed)
                rows[-1].append(self._taken_up(task, names, problem))
        return rows

    def _taken_up(self, task: Task, names: list[str], problem: Problem) -> Task:
        """A run may have the other name, from before problems were added or dropped."""
        for run in (open_run(each) for each in names if each in self._existing):
            if task.made(run):
                if len(run.state.attempts) > 1 and _scores_otherwise(run, problem):
                    cause = "the problem has changed since this run, so scores would not compare"
                    raise UserError(run.name, cause, "Undo that, or choose another --name")
                # After an upgrade of the kit, it is resumed, and so scored again.
                is_current = run.state.settings.kit_versions == kit_versions(problem)
                if is_current and run.state.ending and run.state.ending.state == "finished":
                    self.traces[run.name] = comparison.trace(run)
                return replace(task, name=run.name)
        if task.name in self._existing:
            cause = "this run was made with other options"
            raise UserError(task.name, cause, "Choose another --name")
        check_name(task.name)
        return task

    def run(self) -> None:
        """Returns once every run has finished."""
        due = [task for task in self.tasks if task.name not in self.traces]
        limits = max((task.manifest.limits for task in self.tasks), key=lambda each: each.cpus)
        ray = self._shared.ray if due and self._shared.ray != "none" else None
        places = min(task.manifest.limits.evaluations_at_once(cores()) for task in self.tasks)
        cancellation = Cancellation()
        with connected(ray, limits), cancellation.on_signals():
            self._copy_skills()
            self._save_progress()
            slots = self._shared.jobs or (max(1, room(limits)) if ray else places)
            errors = self._run_side_by_side(due, slots, cancellation, FairSemaphore(places))
        if len(self.traces) == len(self.tasks):
            return
        again = f"Repeat the command with --name {self.name} to go on."
        if not errors:
            tell(f"Interrupted. {again}")
            sys.exit(130)
        raise Fault(f"{errors[0]} {again}") if isinstance(errors[0], Fault) else errors[0]

    def _run_side_by_side(
        self, due: list[Task], slots: int, cancellation: Cancellation, semaphore: FairSemaphore
    ) -> list[BaseException]:
        """After a run that did not finish, none begins. Those at work are paid for, and go on."""
        running: dict[Future[Trace | None], tuple[Task, int]] = {}
        errors: list[BaseException] = []
        with ThreadPoolExecutor(slots) as threads:
            while running or (due and not cancellation.is_cancelled):
                if due and not cancellation.is_cancelled:
                    task, free = due[0], slots - sum(taken for _, taken in running.values())
                    population = task.manifest.search.population
                    needed = slots if task.is_timed or slots < 2 * population else population
                    if needed <= free:
                        options = replace(
                            task.options, cancellation=cancellation, semaphore=semaphore
                        )
                        options = replace(options, jobs=self._shared.jobs and needed)
                        running[threads.submit(self._drive, due.pop(0), options)] = task, needed
                        continue
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    task, _ = running.pop(future)
                    if error := future.exception():
                        errors.append(error)
                    elif trace := future.result():
                        self._note(task, trace)
                        continue
                    due.clear()
        return errors

    def _drive(self, task: Task, options: Options) -> Trace | None:
        """None if it was interrupted."""
        if task.name in self._existing:
            run = resume_run(
                open_run(task.name), replace(options, overrides=()), self._open_display
            )
        else:
            run = start_run(task.case.folder, task.name, options, self._open_display)
        ending = run.state.ending
        if ending and ending.state == "failed":
            raise Fault(f"{run.name} failed: {ending.reason}.")
        return comparison.trace(run) if ending and ending.state == "finished" else None

    def _open_display(self, run: StoredRun, settings: Settings) -> nullcontext["_Notices"]:
        return nullcontext(self._notices)

    def _note(self, task: Task, trace: Trace) -> None:
        self.traces[task.name] = trace
        score = text.number(trace.scores[trace.winner]) + " on holdout" * (trace.split == "holdout")
        tell(f"{len(self.traces)}/{len(self.tasks)} {task.name} ({task.arm.label}): {score}")
        self._save_progress()

    def _copy_skills(self) -> None:
        """Once for each arm, so that all its runs meet the same."""
        begun = {task.options.cwd for task in self.tasks if task.name in self._existing}
        for place, skills in {task.options.cwd: task.arm.skills for task in self.tasks}.items():
            if place and skills and place not in begun:
                shutil.rmtree(place, ignore_errors=True)
                Path(place).mkdir(parents=True)
                if skills != "none":
                    shutil.copytree(skills, Path(place, "skills"), ignore=lambda *_: [home().name])

    def finish(self) -> dict[str, Any]:
        """A run scores only its winner afresh, so its leaders at equal budgets are scored here."""
        path = self.folder / "measured.json"
        measured = json.loads(path.read_text()) if path.is_file() else {}
        for arms in self._finished().values():
            traces = [each for runs in arms.values() for each in runs]
            for trace, budget in product(traces, comparison.budgets(traces).items()):
                if (number := trace.leader_within(*budget)) not in trace.scores:
                    if (key := f"{trace.version}:{number}") not in measured:
                        measured[key] = _measure(open_run(trace.run), number)
                        _write_json(path, measured)
                    trace.scores[number] = measured[key]
        return self._save_progress(is_complete=True)

    def _finished(self) -> comparison.Traces:
        """On those seeds that every problem and arm has had."""
        found: comparison.Traces = {}
        for tasks in self.rounds:
            for task in tasks if all(each.name in self.traces for each in tasks) else ():
                arms = found.setdefault(task.case.label, {})
                arms.setdefault(task.arm.label, []).append(self.traces[task.name])
        return found

    def _save_progress(self, is_complete: bool = False) -> dict[str, Any]:
        """For `ui` and `report`."""
        result = comparison.summary(self._finished(), is_complete)
        result |= {"name": self.name, "asked": self._asked, "is_complete": is_complete}
        result |= {"finished": len(self.traces), "planned": len(self.tasks)}
        make_home()
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        _write_json(self.folder / RESULT, result)
        return result


def _settings(manifest: Manifest, agents: Sequence[str], overrides: Sequence[str] = ()) -> Settings:
    reviewer = reviewer_of(manifest, agents)
    return Settings(
        manifest=manifest, overrides=tuple(overrides), agents=tuple(agents), reviewer=reviewer
    )


def _check(arm: Arm, settings: Settings) -> None:
    check_settings(settings)
    if settings.manifest.search.policy == "manual":
        cause = "it plans nothing, so its runs would wait for ever"
        raise UserError("--policy manual", cause, "Compare another policy")
    if arm.skills not in (None, "none") and not Path(arm.skills).is_dir():
        remedy = "Name a folder that is laid out like skills/, or none"
        raise UserError(f"--skills {arm.skills}", "there is no such folder", remedy)


def _goal(manifest: Manifest) -> object:
    objective = manifest.objective
    return objective.direction, objective.metric, manifest.evaluator.reported_split


def _is_timed(problem: Problem) -> bool:
    """Whether it wants the machine to itself. A run can hold only its own sessions still."""
    manifest = problem.manifest
    sources = (file.content for path, file in problem.files.items() if path.endswith(".py"))
    return bool(
        manifest.kind != "puzzle"
        or manifest.limits.gpus
        or manifest.budget.minutes
        or kit_versions(problem).keys() & {"timing", "commands"}
        or any(b".quiet" in each for each in sources)
    )


def _scores_otherwise(run: StoredRun, problem: Problem) -> bool:
    """Than this problem, apart from the run's own seed."""
    before = stored_problem(run)
    search = before.manifest.search
    is_rekeyed = changed_key(
        before.manifest, problem.manifest.model_copy(update={"search": search})
    )
    return bool(is_rekeyed) or not before.scores_like(problem)


def _measure(run: StoredRun, number: int) -> float | None:
    """On the holdout, or else on seeds that played no part in choosing it. None if it fails."""
    settings, problem = run.state.settings, stored_problem(run)
    has_holdout = problem.manifest.evaluator.reported_split == "holdout"
    purpose: Purpose = "holdout" if has_holdout else "final"
    changes, answers = run.changes(number), run.answers(number, purpose)
    with judging(problem, Path(settings.source), settings.sandbox) as judge:
        rounds = range(1 if has_holdout else RACE_ROUNDS)
        verdicts = [judge.measure(changes, purpose, round, {}, answers) for round in rounds]
    for verdict in verdicts:
        if verdict.kind == "evaluator_error":
            raise Fault(f"{run.name}: the evaluator failed: {verdict.reason}")
    scores = [each.score for each in verdicts if each.score is not None]
    return mean(scores) if len(scores) == len(verdicts) else None


def _write_json(path: Path, value: object) -> None:
    replace_file(path, json.dumps(value).encode())


def _absolute(policy: str) -> str:
    return str(Path(policy).absolute()) if ".py" in policy else policy


@click.command()
@click.argument("problems", nargs=-1, required=True, metavar="PROBLEM...")
@click.option("--policy", "policies", multiple=True, help="A search policy.")
@click.option("--agent", "agents", multiple=True, help="An agent, as for start.")
@click.option("--skills", multiple=True, metavar="DIR", help="Stands in for ./skills; or none.")
@click.option("--vary", "varied", multiple=True, metavar="KEY=VALUE", help="Any other key.")
@click.option(
    "--sweep", "sweeps", multiple=True, metavar="KEY=A,B", help="Makes a problem of each value."
)
@click.option("--seeds", type=click.IntRange(2, 1000), default=5, help="Runs of each arm: 5.")
@generations_option
@population_option
@click.option(
    "--jobs",
    type=click.IntRange(1, 4096),
    help="Attempts that run at once, over all runs. Default: one for each core, or one run's.",
)
@click.option("--ray", metavar="ADDRESS", help="Run on Ray: the head's HOST:PORT, local, or none.")
@click.option("--name", help="Names the runs. With the same name, a comparison goes on.")
@click.option(
    "--to",
    "target",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the tables and figures go. Default: .harness/comparisons/NAME.",
)
@set_option
@sandbox_option
@json_option
def compare(
    problems: tuple[str, ...],
    sweeps: tuple[str, ...],
    seeds: int,
    generations: int | None,
    population: int | None,
    jobs: int | None,
    ray: str | None,
    name: str | None,
    target: Path | None,
    overrides: tuple[str, ...],
    sandbox: bool | None,
    as_json: bool,
    **choices: tuple[str, ...],
) -> None:
    """Run policies, agents or skill sets on each PROBLEM, with the same budget and seeds.

    Each combination of --policy, --agent, --skills and --vary is an arm. The budget is for each
    run, so the whole costs that many times more.

    \b
    harness compare tsp cvrp --policy generations --policy independent --to results
    harness compare circle_packing --sweep params.n=26,32 --agent classic --agent tuner
    harness compare my_problem --agent claude --skills none --skills ./skills --seeds 3
    """
    cases = cases_of(problems, sweeps, choices["varied"])
    arms = arms_of(1 if cases[1:] else 2, **choices)
    overrides += shorthands(generations, population)
    if name is not None:
        check_name(name)
    trial = Comparison(name, cases, arms, seeds, Options((), overrides, jobs, sandbox, ray))
    if target:
        _make_folder(target, cases)
    caps = [task.most_usd for task in trial.tasks]
    cost = "no cap on dollars" if None in caps else f"${sum(filter(None, caps)):g} at most"
    sizes = f"{text.count(len(arms), 'arm')} on {text.count(len(cases), 'problem')}"
    tell(f"Comparison {trial.name}: {sizes} and {seeds} seeds, {cost}.")
    if trial.traces:
        tell(f"{len(trial.traces)} of its {len(trial.tasks)} runs have finished already.")
    if not choices["agents"]:
        agents = dict.fromkeys(each for task in trial.tasks for each in task.options.agents)
        tell(f"No agent was given, so the runs use {', '.join(agents)}. See --agent.")
    trial.run()
    result = trial.finish()
    result |= paper.write(result, (target or trial.folder).absolute())
    if len(cases) == 1:
        result |= {key: result["problems"][0][key] for key in ("arms", "differences")}
    emit(result, as_json, paper.as_text)


def _make_folder(target: Path, cases: Sequence[Case]) -> None:
    if any(target.resolve().is_relative_to(each.folder) for each in cases):
        cause = "it lies in a problem's folder, where later agents would read the holdout's scores"
        raise UserError(f"--to {target}", cause, "Name another folder")
    with writing(target, "--to"):
        target.mkdir(parents=True, exist_ok=True)


class _Notices:
    """Says what a run's user should know, once for all the runs."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def show(self, event: Event) -> None:
        pass

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            tell(text)
