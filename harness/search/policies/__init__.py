"""Search policies, built in or the user's own: pure functions from state to assignments."""

import runpy
from collections.abc import Sequence
from pathlib import Path

from harness.errors import UserError, suggestion
from harness.manifest import Settings
from harness.model import Assignment
from harness.search.plan import Plan, Policy, is_lineage_name
from harness.search.policies import generational, steady
from harness.search.state import State

POLICIES: dict[str, Policy] = {
    "generations": generational.generations,
    "archive": steady.archive,
    "greedy": generational.greedy,
    "independent": steady.independent,
    "manual": lambda state, strategies: Plan(),  # The run waits for `spawn` and `submit`.
}


def policy_of(settings: Settings) -> Policy:
    name = settings.manifest.search.policy
    if name.endswith(".py") or ".py:" in name:
        return _users_policy(settings)
    if name not in POLICIES:
        remedy = suggestion(name, [*POLICIES, "FILE.py"])
        raise UserError("search.policy", f"there is no policy {name}", remedy)
    return POLICIES[name]


def _users_policy(settings: Settings) -> Policy:
    name = settings.manifest.search.policy
    file, _, function = name.partition(".py:")
    path = Path(settings.cwd, file + ".py" * bool(function))
    # It runs with the user's full rights, which a downloaded problem must not get by itself.
    if not any(each.partition("=")[0].strip() == "search.policy" for each in settings.overrides):
        remedy = f"If you trust it, name it yourself: --set search.policy={name}"
        raise UserError("search.policy", f"{name} would run outside the sandbox", remedy)
    try:
        policy = runpy.run_path(str(path))[function or "plan"]
    except Exception as error:
        remedy = f"It must be a Python file that defines {function or 'plan'}(state, strategies)"
        raise UserError(path, f"the policy cannot be loaded: {error!r}", remedy) from None

    def checked(state: State, strategies: Sequence[str]) -> Plan:
        try:
            plan: Plan = policy(state, strategies)
            _check(state, plan)
        except Exception as error:
            remedy = "Correct it, then go on with harness resume"
            raise UserError(path, f"the policy failed: {error!r}", remedy) from None
        return plan

    return checked


def _check(state: State, plan: object) -> None:
    if not isinstance(plan, Plan):
        raise TypeError("it must return a Plan")
    for name in plan.pruned.keys() - state.alive.keys():
        raise ValueError(f"it prunes {name}, which is no living lineage")
    for number, assignment in enumerate(plan.assignments, len(state.attempts)):
        if flaw := _flaw(state, assignment, number):
            raise ValueError(f"attempt {assignment.attempt} {flaw}")


def _flaw(state: State, assignment: Assignment, number: int) -> str | None:
    name = assignment.lineage
    if assignment.attempt != number:
        return f"must have the number {number}"
    if assignment.generation < max(1, state.generation):
        return f"cannot be in generation {assignment.generation}"
    if not is_lineage_name(name) or (name in state.lineages and name not in state.alive):
        return f"cannot be in the lineage {name}"
    if assignment.agent and assignment.agent not in state.settings.every_agent:
        return f"asks for {assignment.agent}, which is not an agent of this run"
    if not assignment.parents:
        return "needs a parent"
    for other in (*assignment.parents, *assignment.inspirations):
        if other not in state.attempts or state.attempts[other].verdict is None:
            return f"builds on attempt {other}, which has no verdict"
    return None
