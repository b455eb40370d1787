"""Whether another session or generation may begin, and how much a session may spend."""

from typing import Literal

from harness.manifest import Budget
from harness.model import Assignment, Spend
from harness.search.state import Attempt, State

Unit = Literal["usd", "tokens"]
_UNITS: tuple[Unit, ...] = ("usd", "tokens")
_GUESS_USD = 1.0  # For an agent's first sessions, under the default cap.
_ROUNDING = 1e-9


def search_is_over(state: State) -> str | None:
    """Why no further generation is planned. These depend on scores only, never on timing."""
    budget, best = state.manifest.budget, state.best
    sign = state.manifest.objective.sign
    score = best.score if best else None
    if budget.target is not None and score is not None and sign * score >= sign * budget.target:
        return f"budget.target ({budget.target:g}) was reached"
    if budget.patience and state.generations_without_gain >= budget.patience:
        return f"budget.patience ({budget.patience}) ran out: that many generations without gain"
    return None


def spent(state: State, attempt: int, generation: int, agent: str) -> str | None:
    """The cap that this attempt would break, even once all sessions in flight have ended."""
    budget = state.manifest.budget
    if budget.generations is not None and generation > budget.generations:
        return f"budget.generations ({budget.generations}) was reached"
    if budget.attempts is not None and attempt > budget.attempts:
        return f"budget.attempts ({budget.attempts}) was reached"
    if budget.minutes is not None and state.elapsed >= 60 * budget.minutes:
        return f"budget.minutes ({budget.minutes:g}) was reached"
    for unit in _UNITS:
        if (cap := _cap(state, agent, unit)) is not None:
            left, cost = cap - _charged(state, unit), _dearest(state, agent, unit)
            if left <= _ROUNDING or left + _ROUNDING < (cost or 0):
                return f"budget.{unit} ({cap:g}) leaves too little for another session"
    return None


def blocks(state: State, assignment: Assignment) -> str | None:
    return spent(state, assignment.attempt, assignment.generation, assignment.agent)


def allowance(state: State, attempt: Attempt, sharers: int) -> Spend | None:
    """What the session may spend, set aside until it ends. None if it must wait for others."""
    agent = attempt.assignment.agent
    shares: dict[Unit, float] = {}
    for unit in _UNITS:
        if (cap := _cap(state, agent, unit)) is None:
            continue
        set_aside = sum(getattr(each, unit) or 0 for each in state.in_session.values())
        free = max(0, cap - _charged(state, unit) - set_aside)
        needed = _expected(state, agent, unit, cap)
        if state.in_session and free + _ROUNDING < needed:
            return None
        shares[unit] = min(free, max(needed, free / sharers))
    return Spend(shares.get("usd"), int(shares["tokens"]) if "tokens" in shares else None)


def _cap(state: State, agent: str, unit: Unit) -> float | None:
    config = state.manifest.agents.get(agent)
    is_free = config.model_free if config else agent == "tuner"
    return None if is_free else getattr(state.manifest.budget, unit)


def _dearest(state: State, agent: str, unit: Unit) -> float | None:
    cost: float | None = getattr(state.accounts.by_agent[agent].dearest, unit)
    return cost


def _expected(state: State, agent: str, unit: Unit, cap: float) -> float:
    if (cost := _dearest(state, agent, unit)) is not None:
        return cost
    if state.accounts.by_agent[agent].sessions:
        return 0
    # Under a cap of the user's own choosing, one session goes first to show what one costs.
    is_default = unit == "usd" and cap == Budget.model_fields["usd"].default
    return _GUESS_USD if is_default else cap - _charged(state, unit)


def _charged(state: State, unit: Unit) -> float:
    """A session that was killed before it could say counts as its agent's dearest."""
    unknown = sum(
        (account.unpriced if unit == "usd" else account.uncounted)
        * (getattr(account.dearest, unit) or 0)
        for account in state.accounts.by_agent.values()
    )
    return float((getattr(state.accounts.spend, unit) or 0) + unknown)
