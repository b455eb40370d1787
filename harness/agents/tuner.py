"""`tuner`: a model-free agent that changes nothing but the values of numeric constants."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import asinh, exp, inf, sinh

from harness import clock
from harness.agents.session import Outcome, Session
from harness.errors import Interrupted
from harness.manifest import MOST_TUNER_EVALUATIONS
from harness.model import Changes, Operator, Report, Spend, Verdict, overlay
from harness.problem import constants
from harness.problem.constants import Constant
from harness.problem.regions import may_have_markers

Values = tuple[int | float, ...]
Cost = Callable[[Values], float]  # Less is better, and a failure is infinite.

_MOST_AT_ONCE = 12
_DOUBLINGS = 8
_WIDE = 1.5  # A step that changes a constant about fourfold.
_IDLE_ROUNDS = 4  # Of CMA-ES without a new value, after which it starts again.
_STARTS = 20

_FREE = Spend(0.0, 0)
_EVALUATIONS_EACH = 40
_OPENING_QUOTAS = 2, 4, 8, 16
_EVALUATIONS_PER_PROBE = 6
_MOST_FILES = 50
_MOST_TIMEOUTS = 3  # Each takes all of limits.candidate_seconds.
_NOT_CODE = (".md", ".rst", ".lock", "requirements.txt", "pyproject.toml", "cargo.toml", "license")
# The range of a session's first step, as powers of ten. Sessions differ, so some find the scale.
_STEPS: dict[Operator, tuple[float, float]] = {"explore": (-0.7, 0.2), "polish": (-2.5, -0.5)}
_USUAL_STEPS = (-1.5, 0.0)


class Tuner:
    """It runs in the driver, since it executes nothing: every trial goes through the judge."""

    def check(self) -> str:
        return "tunes numeric constants with CMA-ES; it uses no model, and costs nothing"

    def work(self, session: Session) -> Outcome:
        began, job = clock.now(), session.job
        rng = random.Random(job.context["seed"])
        found = _tunable(session, job.parent)
        trials = _Trials(session, sorted(found, key=lambda each: (_dullness(each), rng.random())))
        session.so_far = lambda: ("\n".join(trials.log), _FREE)
        try:
            with suppress(_OutOfTrials):
                if found:
                    step = 10 ** rng.uniform(*_STEPS.get(job.assignment.kind, _USUAL_STEPS))
                    probes = max(1, trials.quota // _EVALUATIONS_PER_PROBE)
                    _minimize(trials.cost, _start(session, trials, rng), step, probes, rng)
        except Interrupted:
            # Begun again from nothing, it ends where an undisturbed session would.
            return Outcome(Report(spend=_FREE), "", job.parent, 0, interrupted=True)
        best = min(trials.costs, key=trials.costs.__getitem__, default=trials.origin)
        report = Report(trials.summary(best), spend=_FREE)
        verdict = Verdict("unchanged", reason=report.summary) if best == trials.origin else None
        seconds = clock.now() - began
        return Outcome(report, "\n".join(trials.log), trials.program(best), seconds, verdict)

    def recover(self, session: Session) -> Outcome | None:
        return None


class _OutOfTrials(Exception):
    """The session has used its evaluations or its time."""


class _Trials:
    """Scores values for the constants, each set once, within the session's limits."""

    def __init__(self, session: Session, tunable: Sequence[Constant]) -> None:
        problem = session.slot.frozen.problem
        self._session, self._manifest, self.constants = session, problem.manifest, tunable
        self._files = overlay(problem.seed, session.job.parent)
        self.origin: Values = tuple(each.value for each in tunable)
        self.costs: dict[Values, float] = {}
        self.log: list[str] = []
        self.quota = self._manifest.search.tuner_evaluations or min(
            _EVALUATIONS_EACH * len(tunable), MOST_TUNER_EVALUATIONS
        )
        self._most = min(self.quota, _opening_quota(session) or self.quota)
        self._deadline = clock.now() + self._manifest.limits.session_seconds
        self._slowest, self._timeouts = 0.0, 0

    def cost(self, values: Values) -> float:
        if values in self.costs:
            return self.costs[values]
        if self._session.slot.sandbox.cancellation.is_cancelled:
            raise Interrupted
        began = clock.now()
        is_late = began + self._slowest > self._deadline
        if is_late or len(self.costs) >= self._most or self._timeouts >= _MOST_TIMEOUTS:
            raise _OutOfTrials
        verdict = self._session.scores.measure(self.program(values))
        self._slowest = max(self._slowest, clock.now() - began)
        self._timeouts += verdict.kind == "timeout"
        score, sign = verdict.score, self._manifest.objective.sign
        self.costs[values] = inf if score is None else -sign * score
        self.log.append(f"{verdict.kind if score is None else score}: {self._moves(values)}")
        return self.costs[values]

    def program(self, values: Values) -> Changes:
        by_path: defaultdict[str, dict[Constant, int | float]] = defaultdict(dict)
        for constant, value in zip(self.constants, values):
            if value != constant.value:
                by_path[constant.path][constant] = value
        edits = []
        for path, new in by_path.items():
            file = self._files[path]
            edits.append((path, file._replace(content=constants.rewrite(file.content, new))))
        return self._session.slot.rules.apply(self._session.job.parent, edits)

    def summary(self, best: Values) -> str:
        if not self.constants:
            return "The editable code has no numeric constant to tune."
        outcome = self._moves(best) if best != self.origin else "no better values were found"
        return f"Tuned constants in {len(self.costs)} evaluations: {outcome}."

    def _moves(self, values: Values) -> str:
        pairs = sorted(zip(self.constants, values), key=lambda pair: (pair[0].path, pair[0].start))
        moves = [
            f"{each.path}:{each.line} {each.value:.6g} to {value:.6g}"
            for each, value in pairs
            if value != each.value
        ]
        return ", ".join(moves[:20]) or "as they were"


def _opening_quota(session: Session) -> int | None:
    """A run's first sessions are short, so that it soon shows a result however slow the evaluator.

    A limit in seconds would make the results depend on the machine's load.
    """
    manifest, attempt = session.slot.frozen.problem.manifest, session.job.assignment.attempt
    is_whole_run = manifest.budget.generations == 1 or manifest.budget.attempts == 1
    if is_whole_run or manifest.search.population == 1 or attempt > len(_OPENING_QUOTAS):
        return None
    return _OPENING_QUOTAS[attempt - 1]


def _tunable(session: Session, changes: Changes) -> list[Constant]:
    files, rules = overlay(session.slot.frozen.problem.seed, changes), session.slot.rules
    # In a large repository: what agents changed, then what the user marked, then the rest.
    paths = sorted(
        files,
        key=lambda path: (path not in changes, not may_have_markers(files[path].content), path),
    )
    code = (path for path in paths if not path.lower().endswith(_NOT_CODE))
    found = []
    for path in islice(filter(rules.is_editable, code), _MOST_FILES):
        text = files[path].text
        lines = [
            range(text.count("\n", 0, start) + 1, text.count("\n", 0, end - 1) + 2)
            for start, end in rules.spans(path, text)
            if end > start
        ]
        in_file = constants.find(path, files[path].content)
        tests = rules.frozen_tests(path, files[path])
        found += [
            each
            for each in in_file
            if any(each.line in span for span in lines)
            and not any(test.first_line <= each.line <= test.last_line for test in tests)
        ]
    return found


def _dullness(constant: Constant) -> int:
    """A fraction is nearly always a setting, and a 0, 1 or 2 is mostly part of the logic."""
    return 0 if isinstance(constant.value, float) else 1 if abs(constant.value) > 2 else 2


def _start(session: Session, trials: _Trials, rng: random.Random) -> Values:
    """`explore` sets out from far away, and `crossover` from between its parents."""
    assignment, origin = session.job.assignment, trials.origin
    start = origin
    if assignment.kind == "explore" and assignment.attempt > 1:
        start = tuple(
            float(f"{each * exp(rng.gauss(0, 1)) or rng.gauss(0, 1):.6g}")
            if isinstance(each, float)
            else each
            for each in origin
        )
    elif mates := [session.job.inspirations.get(each) for each in assignment.parents[1:]]:
        ours, theirs = (
            sorted(each, key=lambda constant: (constant.path, constant.start))
            for each in (trials.constants, _tunable(session, mates[0] or {}))
        )
        if [each.path for each in ours] == [each.path for each in theirs]:
            other = {one: two.value for one, two in zip(ours, theirs)}
            start = tuple(type(c.value)((c.value + other[c]) / 2) for c in trials.constants)
    trials.cost(origin)  # So that it never hands in worse than it was given.
    return start if trials.cost(start) < inf else origin


@dataclass
class _Axis:
    """A constant as a position that is linear near zero, and logarithmic far from it.

    So one step means as much to 0.001 as to 50,000, and a constant can still change its sign.
    """

    index: int
    origin: int | float
    step: float

    def __post_init__(self) -> None:
        self._unit = abs(self.origin) / 2 or 1
        self.position = asinh(self.origin / self._unit)
        if isinstance(self.origin, int):
            self.step = max(self.step, self.least_step)

    @property
    def least_step(self) -> float:
        """For an integer, the step that changes it by about one."""
        size = abs(self.value(self.position))
        whole = asinh((size + 1) / self._unit) - asinh(size / self._unit)
        return whole if isinstance(self.origin, int) else 1e-9

    def value(self, position: float) -> int | float:
        value = max(-1e300, min(1e300, self._unit * sinh(max(-30, min(30, position)))))
        return round(value) if isinstance(self.origin, int) else float(f"{value:.9g}")


def _minimize(cost: Cost, start: Values, step: float, probes: int, rng: random.Random) -> None:
    """Goes on until `cost` raises, or nothing is left to try. The caller keeps the best."""
    values, axes = list(start), list[_Axis]()
    for index, origin in enumerate(start[:probes]):
        axis = _Axis(index, origin, step * rng.uniform(0.7, 1.4))
        if len(axes) < _MOST_AT_ONCE and _probe(cost, values, axis):
            axes.append(axis)
    for restart in range(_STARTS if axes else 0):
        _evolve(cost, values, axes, 2 ** min(restart, 5), rng)


def _probe(cost: Cost, values: list[int | float], axis: _Axis) -> bool:
    """Walks downhill along one constant and sets its step. False if tuning it seems of no use."""

    def at(position: float) -> float:
        return cost((*values[: axis.index], axis.value(position), *values[axis.index + 1 :]))

    def sides() -> tuple[float, float]:
        return at(axis.position - axis.step), at(axis.position + axis.step)

    here = cost(tuple(values))
    below, above = sides()
    if below == here == above:
        axis.step = max(_WIDE, 2 * axis.step)
    elif below == above == inf and isinstance(axis.origin, float):
        axis.step /= 10
    below, above = sides()
    if {below, above} <= {here, inf}:
        return False
    if min(below, above) < here:
        direction = -1 if below < above else 1
        for _ in range(_DOUBLINGS):
            if (there := at(position := axis.position + direction * axis.step)) >= here:
                break
            here, axis.position, axis.step = there, position, 2 * axis.step
            values[axis.index] = axis.value(position)
        below, above = sides()
    # The lowest point of the parabola through the three says how far off the constant still is.
    if 0 < (bend := below + above - 2 * here) < inf:
        shift = axis.step * max(-1, min(1, (below - above) / (2 * bend)))
        if at(axis.position + shift) < here:
            axis.position += shift
            values[axis.index] = axis.value(axis.position)
        axis.step = max(abs(shift), axis.step / 4)
    axis.step = max(min(axis.step, _WIDE), axis.least_step)
    return True


def _evolve(
    cost: Cost, values: list[int | float], axes: Sequence[_Axis], sigma: float, rng: random.Random
) -> None:
    import numpy as np
    from cmaes import CMA  # Late: it loads SciPy.

    def placed(offsets: Sequence[float]) -> Values:
        moved = {a.index: a.value(a.position + a.step * x) for a, x in zip(axes, offsets)}
        return tuple(moved.get(index, value) for index, value in enumerate(values))

    # It needs two dimensions to learn a shape in. A spare one moves nothing.
    optimizer = CMA(np.zeros(max(2, len(axes))), sigma, seed=rng.getrandbits(31))
    idle = 0
    while idle < _IDLE_ROUNDS and not optimizer.should_stop():
        points = [optimizer.ask() for _ in range(optimizer.population_size)]
        costs = [cost(placed(point.tolist())) for point in points]
        order = sorted(set(costs))  # Only ranks count, and it takes no infinity.
        optimizer.tell([(point, order.index(each)) for point, each in zip(points, costs)])
        idle = idle + 1 if len(order) == 1 else 0
