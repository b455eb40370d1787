"""Job shops: JSPLIB's files, and optima from CP-SAT.

`python -m harness.kit.job_shop FILE... > optima.json` solves files once, ahead of a run.
"""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import Task
from harness.kit import instances

Jobs = list[list[tuple[int, int]]]  # For each job, the machine and duration of each operation.
MAX_OPERATIONS = 10_000
# In CP-SAT's deterministic seconds, so that every evaluation finds the same bounds.
_QUICK_EFFORT, _FULL_EFFORT = 1, 60


@dataclass(frozen=True)
class Shop:
    group: str
    jobs: Jobs
    bounds: tuple[int, int]  # On the least makespan. They meet when it is proven.


def load(task: Task) -> list[Shop]:
    if shops := instances.given(task, read, "", ".txt", ".jss", ".jsp"):
        return shops
    drawn = zip(instances.generated(task), instances.stored_optima(task), strict=True)
    return [Shop(group, jobs, (lower, upper)) for (group, jobs), (lower, upper) in drawn]


def read(path: Path) -> list[Shop]:
    jobs = read_jobs(path)
    match instances.listed_optimum(path):
        case None:
            bounds = solve(jobs, _QUICK_EFFORT)
        case int(optimum) if optimum > 0:
            bounds = optimum, optimum
        case [int(lower), int(upper)] if 0 < lower <= upper:
            bounds = lower, upper
        case other:
            raise ValueError(f"optima.json gives it {other}, not an optimum or [lower, upper]")
    return [Shop(f"{len(jobs)}x{max(map(len, jobs))}", jobs, bounds)]


def read_jobs(path: Path) -> Jobs:
    header, *rows = [list(map(instances.whole, row)) for row in instances.rows(path)] or [[]]
    if len(header) != 2:
        raise ValueError("its first line must hold the numbers of jobs and of machines")
    count, machines = header
    if len(rows) != count or not rows:
        raise ValueError(f"it announces {count} jobs, and has {len(rows)} lines of them")
    if sum(map(len, rows)) > 2 * MAX_OPERATIONS:
        raise ValueError(f"it has more than {MAX_OPERATIONS:,} operations")
    for job, row in enumerate(rows, 1):
        if len(row) != 2 * machines or min(row) < 0 or max(row[::2]) >= machines:
            pairs = f"{machines} pairs of a machine (0 to {machines - 1}) and a duration"
            raise ValueError(f"job {job} must be {pairs}")
    if not any(any(row[1::2]) for row in rows):
        raise ValueError("every duration is 0")
    return [list(zip(row[::2], row[1::2])) for row in rows]


def solve(jobs: Jobs, effort: float = _FULL_EFFORT) -> tuple[int, int]:
    """A proven lower bound on the makespan, and the best that was found."""
    try:
        from ortools.sat.python import cp_model
    except ImportError:
        remedy = "pip install 'evolve-harness[scheduling]'"
        raise ValueError(f"optima.json does not list it, and solving it needs {remedy}") from None
    loads: Counter[int] = Counter()
    for machine, duration in (operation for job in jobs for operation in job):
        loads[machine] += duration
    least = max(*loads.values(), *(sum(duration for _, duration in job) for job in jobs))
    model, intervals = cp_model.CpModel(), defaultdict(list)
    makespan = model.new_int_var(least, loads.total(), "makespan")
    for job in jobs:
        ready: cp_model.LinearExprT = 0
        for machine, duration in job:
            start = model.new_int_var(0, loads.total(), "")
            model.add(start >= ready)
            intervals[machine].append(model.new_fixed_size_interval_var(start, duration, ""))
            ready = start + duration
        model.add(makespan >= ready)
    for sharing_a_machine in intervals.values():
        model.add_no_overlap(sharing_a_machine)
    model.minimize(makespan)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = effort
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return least, loads.total()
    return max(least, round(solver.best_objective_bound)), round(solver.objective_value)


if __name__ == "__main__":
    try:
        print(json.dumps({path.stem: solve(read_jobs(path)) for path in map(Path, sys.argv[1:])}))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
