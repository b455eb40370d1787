"""Builds a non-delay schedule, asking the rule whenever operations compete for a machine."""

from collections import Counter

from harness import Candidate, Task
from harness.kit import drawing, heuristics, imports, job_shop


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    shops = job_shop.load(task)
    imports.allow_only(candidate)
    floors = [Floor(shop.jobs) for shop in shops]
    results = [
        heuristics.Result(shop.group, floor.dispatch(candidate), shop.bounds[0])
        for shop, floor in zip(shops, floors)
    ]
    task.artifact("schedule.svg", floors[0].chart())
    best_known = [each._replace(reference=shop.bounds[1]) for each, shop in zip(results, shops)]
    return heuristics.metrics("excess", results) | {
        "makespan": sum(each.cost for each in results),
        "excess_over_best_known": heuristics.excess(best_known),
        "optima_proven": sum(shop.bounds[0] == shop.bounds[1] for shop in shops),
        "optima_only_bounded": sum(shop.bounds[0] < shop.bounds[1] for shop in shops),
    }


class Floor:
    def __init__(self, jobs: job_shop.Jobs) -> None:
        self.ahead = {job: list(steps) for job, steps in enumerate(jobs)}
        self.ready_at = [0] * len(jobs)
        self.free_at: Counter[int] = Counter()
        self.work: Counter[int] = Counter()
        for machine, duration in (step for steps in jobs for step in steps):
            self.work[machine] += duration
        self.started: list[tuple[int, int, int, int]] = []

    def dispatch(self, candidate: Candidate) -> int:
        while self.ahead:
            starts = {
                job: max(self.ready_at[job], self.free_at[steps[0][0]])
                for job, steps in self.ahead.items()
            }
            now, choice = min(starts.values()), 0
            jobs = [job for job, start in starts.items() if start == now]
            if len({self.ahead[job][0][0] for job in jobs}) < len(jobs):
                priorities = candidate.call("solution.py:priority", self.describe(jobs, now), now)
                choice = heuristics.first_choice(priorities, len(jobs), "operation")
            self.start(jobs[choice], now)
        return max(self.ready_at)

    def start(self, job: int, now: int) -> None:
        machine, duration = self.ahead[job].pop(0)
        self.ready_at[job] = self.free_at[machine] = now + duration
        self.work[machine] -= duration
        self.started.append((job, machine, now, now + duration))
        if not self.ahead[job]:
            del self.ahead[job]

    def describe(self, jobs: list[int], now: int) -> list[dict[str, int]]:
        backlog = Counter({machine: max(0, at - now) for machine, at in self.free_at.items()})
        for job, steps in self.ahead.items():
            if self.ready_at[job] <= now:
                backlog[steps[0][0]] += steps[0][1]
        operations = []
        for job in jobs:
            steps = self.ahead[job]
            next_machine, next_duration = steps[1] if len(steps) > 1 else (-1, 0)
            operations.append(
                {
                    "job": job,
                    "machine": steps[0][0],
                    "duration": steps[0][1],
                    "ready_at": self.ready_at[job],
                    "work_remaining": sum(duration for _, duration in steps),
                    "operations_remaining": len(steps),
                    "machine_work": self.work[steps[0][0]],
                    "next_duration": next_duration,
                    "next_machine_work": self.work[next_machine],
                    "next_machine_backlog": backlog[next_machine],
                }
            )
        return operations

    def chart(self) -> str:
        """A row for each machine, and a colour for each job."""
        makespan = max(self.ready_at)
        row = makespan / 2 / len(self.free_at)
        picture = drawing.Picture([(0, 0), (makespan, -makespan / 2)])
        for job, machine, start, end in self.started:
            top, bottom = -row * machine, -row * (machine + 0.8)
            corners = [(start, top), (end, top), (end, bottom), (start, bottom)]
            picture.polygon(corners, heuristics.colour(job))
        return picture.svg()
