"""Whether another session or generation may begin, and how much a session may spend."""

from typing import Literal

from harness.manifest import Manifest
from harness.model import Assignment, Spend
from harness.search.state import Attempt, State

Unit = Literal["usd", "tokens"]
_UNITS: tuple[Unit, ...] = ("usd", "tokens")
_GUESS_USD = 1.0  # For an agent's first sessions, under the default cap.
_CAUTION = {1: 10, 2: 3}  # By the sessions seen: the first few may have been cheap by chance.
_SESSIONS_TO_SAY = 3  # An agent that has named no cost by then never will.
_ROUNDING = 1e-9
# What holds an agent of unknown price to budget.usd. It is never shown as a cost.
TOKENS_PER_UNPRICED_DOLLAR = 200_000
_UNPRICED = (
    f"; the price is unknown, so each dollar allowed {TOKENS_PER_UNPRICED_DOLLAR:,} tokens"
    " (set the agent's price, or budget.tokens)"
)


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
                note = _UNPRICED if unit == "usd" and _stand_in(state, agent) else ""
                return f"budget.{unit} ({cap:.12g}) leaves too little for another session{note}"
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


def sessions_left(state: State, agent: str) -> int | None:
    """How many more sessions as dear as this agent's dearest the caps allow. None: no limit."""
    counts = [
        max(0, int((cap - _charged(state, unit) + _ROUNDING) // cost))
        for unit in _UNITS
        if (cap := _cap(state, agent, unit)) is not None and (cost := _dearest(state, agent, unit))
    ]
    return min(counts, default=None)


def is_free(manifest: Manifest, agent: str) -> bool:
    config = manifest.agents.get(agent)
    return config.model_free or config.use == "tuner" if config else agent == "tuner"


def _cap(state: State, agent: str, unit: Unit) -> float | None:
    return None if is_free(state.manifest, agent) else getattr(state.manifest.budget, unit)


def _stand_in(state: State, agent: str) -> float:
    """The dollars that a token of unknown price counts as. A cap on tokens takes its place."""
    applies = (
        state.accounts.by_agent[agent].unpriced_tokens and state.manifest.budget.tokens is None
    )
    return 1 / TOKENS_PER_UNPRICED_DOLLAR if applies else 0


def _dearest(state: State, agent: str, unit: Unit) -> float | None:
    dearest = state.accounts.by_agent[agent].dearest
    if unit == "tokens":
        return dearest.tokens
    return dearest.usd or (dearest.tokens or 0) * _stand_in(state, agent) or dearest.usd


def _expected(state: State, agent: str, unit: Unit, cap: float) -> float:
    """What must be free for a session to start beside others."""
    sessions = state.accounts.by_agent[agent].sessions
    if (cost := _dearest(state, agent, unit)) is not None:
        return cost * _CAUTION.get(sessions, 1)
    if sessions >= _SESSIONS_TO_SAY:
        return 0
    # One session goes first to show what one costs: under a cap of the user's own choosing, and
    # for a shell agent that is handed keys, since nothing ends that at its share.
    config = state.manifest.agents.get(agent)
    has_keys = config and config.shell and (config.env or config.read)
    is_default = unit == "usd" and "usd" not in state.manifest.budget.model_fields_set
    return _GUESS_USD if is_default and not has_keys else cap - _charged(state, unit)


def _charged(state: State, unit: Unit) -> float:
    """A session that was killed before it could say counts as its agent's dearest."""
    total = float(getattr(state.accounts.spend, unit) or 0)
    for agent, account in state.accounts.by_agent.items():
        silent = account.unaccounted if unit == "usd" else account.uncounted
        total += silent * (_dearest(state, agent, unit) or 0)
        if unit == "usd":
            total += account.unpriced_tokens * _stand_in(state, agent)
    return total
