"""What may still be spent: by one session, and before the run closes."""

from collections.abc import Iterator
from math import ceil, inf
from typing import Literal

from harness.manifest import Manifest
from harness.model import Assignment, Spend
from harness.resolved_agent import resolve
from harness.search.state import Attempt, State

Unit = Literal["usd", "tokens"]
_UNITS: tuple[Unit, ...] = ("usd", "tokens")
_GUESS_USD = 1.0  # For a built-in agent's first sessions, under the default cap.
_CAUTION = {1: 10, 2: 3}  # By the sessions seen: the first few may have been cheap by chance.
_SESSIONS_TO_SAY = 3  # An agent that has named no cost by then never will.
_ROUNDING = 1e-9
_REVIEW_SHARE = 0.1  # Of a cap, until a review has shown what one costs.
# What holds an agent of unknown price to budget.usd. It is never shown as a cost.
TOKENS_PER_UNPRICED_DOLLAR = 200_000
_UNPRICED = (
    f"; the price is unknown, so each dollar allowed {TOKENS_PER_UNPRICED_DOLLAR:,} tokens"
    " (set the agent's price, or budget.tokens)"
)

Phase = Literal["breed", "simplify", "polish"]
# Of a generation. An estimate of what is left errs low, lest the money run out before the polish.
_MARGIN = 0.3
_POLISHING_POLICIES = ("generations", "greedy", "archive")
# A paid run's least patience. Recorded runs of real models often gained after a shorter stall.
_PATIENT_GENERATIONS, _PATIENT_ATTEMPTS = 5, 20


def search_is_over(state: State) -> str | None:
    """Why no further generation is planned. These depend on scores only, never on timing."""
    budget, best = state.manifest.budget, state.best
    sign = state.manifest.objective.sign
    score = best.score if best else None
    if budget.target is not None and score is not None and sign * score >= sign * budget.target:
        return f"budget.target ({budget.target:g}) was reached"
    if (limit := patience(state)) and state.generations_without_gain >= limit:
        remedy = "" if budget.patience else " (--set budget.patience=null goes on paying)"
        return f"budget.patience ({limit}) ran out: that many generations without gain{remedy}"
    return None


def patience(state: State) -> int | None:
    """Unless the user says, a paid run waits as long for a gain as its best took to find."""
    budget, search, accounts = state.manifest.budget, state.manifest.search, state.accounts
    if "patience" in budget.model_fields_set:
        return budget.patience
    is_paid = accounts.spend.usd or any(each.unpriced_tokens for each in accounts.by_agent.values())
    if not is_paid or search.policy not in _POLISHING_POLICIES:
        return None
    return max(_PATIENT_GENERATIONS, ceil(_PATIENT_ATTEMPTS / search.population), state.last_gain)


def spent(state: State, attempt: int, generation: int, agent: str) -> str | None:
    """The cap that this attempt would break, even once all sessions in flight have ended."""
    budget = state.manifest.budget
    if budget.generations is not None and generation > budget.generations:
        return f"budget.generations ({budget.generations}) was reached"
    if budget.attempts is not None and attempt > budget.attempts:
        return f"budget.attempts ({budget.attempts}) was reached"
    if reason := out_of_time(state):
        return reason
    account = state.accounts.by_agent[agent]
    if out_of_time(state, after=account.paused_until - state.updated_at):
        return f"budget.minutes ({budget.minutes:g}) ends within an outage: {account.pause_reason}"
    for unit in _UNITS:
        if (cap := _cap(state, agent, unit)) is not None:
            left, cost = cap - _committed(state, unit), _dearest(state, agent, unit)
            if left <= _ROUNDING or left + _ROUNDING < (cost or 0):
                is_unpriced = account.unpriced_tokens or account.dearest_unpriced
                note = _UNPRICED if unit == "usd" and is_unpriced and _stand_in(state) else ""
                return f"budget.{unit} ({cap:.12g}) leaves too little for another session{note}"
    return None


def out_of_time(state: State, after: float = 0) -> str | None:
    """`after` so many more seconds."""
    minutes = state.manifest.budget.minutes
    is_out = minutes is not None and state.elapsed + after >= 60 * minutes
    return f"budget.minutes ({minutes:g}) was reached" if is_out else None


def blocks(state: State, assignment: Assignment) -> str | None:
    if assignment.kind != "review":
        return spent(state, assignment.attempt, assignment.generation, assignment.agent)
    for unit in _UNITS:  # Money alone can keep a winner from its review.
        if (cap := _cap(state, assignment.agent, unit)) is not None:
            left = cap - _charged(state, unit)
            if left <= _ROUNDING or left + _ROUNDING < _review_cost(state, unit):
                return f"budget.{unit} ({cap:.12g}) leaves too little for a review"
    return None


def allowance(state: State, attempt: Attempt, sharers: int) -> Spend | None:
    """What the session may spend, set aside until it ends. None if it must wait for others."""
    agent = attempt.assignment.agent
    shares: dict[Unit, float] = {}
    for unit in _UNITS:
        if (cap := _cap(state, agent, unit)) is None:
            continue
        set_aside = sum(getattr(each, unit) or 0 for each in state.in_session.values())
        taken = _charged if attempt.number in state.reviews else _committed
        free = max(0, cap - taken(state, unit) - set_aside)
        needed = _expected(state, agent, unit, cap)
        if state.in_session and free + _ROUNDING < needed:
            return None
        shares[unit] = min(free, max(needed, free / sharers))
        if resolve(agent, state.manifest).kind == "api" or attempt is state.asked:
            # A lost call, or a long decision, costs its whole share. Some must be left to go on.
            shares[unit] = min(shares[unit], max(_dearest(state, agent, unit) or 0, free / 2))
    return Spend(shares.get("usd"), int(shares["tokens"]) if "tokens" in shares else None)


def sessions_left(state: State, agent: str) -> int | None:
    """How many more sessions as dear as this agent's dearest the caps allow. None: no limit."""
    counts = [
        max(0, int((cap - _committed(state, unit) + _ROUNDING) // cost))
        for unit in _UNITS
        if (cap := _cap(state, agent, unit)) is not None and (cost := _dearest(state, agent, unit))
    ]
    return min(counts, default=None)


def _cap(state: State, agent: str, unit: Unit) -> float | None:
    return None if resolve(agent, state.manifest).is_free else getattr(state.manifest.budget, unit)


def _stand_in(state: State) -> float:
    """The dollars that a token of unknown price counts as. A cap on tokens takes its place."""
    return 1 / TOKENS_PER_UNPRICED_DOLLAR if state.manifest.budget.tokens is None else 0


def _dearest(state: State, agent: str, unit: Unit) -> float | None:
    account = state.accounts.by_agent[agent]
    if unit == "tokens":
        return account.dearest.tokens
    usd = account.dearest.usd
    return max(usd or 0, account.dearest_unpriced * _stand_in(state)) or usd


def _expected(state: State, agent: str, unit: Unit, cap: float) -> float:
    """What must be free for a session to start beside others."""
    account = state.accounts.by_agent[agent]
    if (cost := _dearest(state, agent, unit)) is not None:
        return cost * _CAUTION.get(account.sessions, 1)
    is_default = unit == "usd" and "usd" not in state.manifest.budget.model_fields_set
    resolved = resolve(agent, state.manifest)
    seems_free = is_default and resolved.is_keyless
    if account.sessions >= _SESSIONS_TO_SAY or (seems_free and account.completed):
        return 0
    # One session goes first to show what one costs: under a cap of the user's own choosing, and
    # for a shell agent, since nothing ends that at its share.
    return _GUESS_USD if is_default and resolved.is_held_to_share else cap - _charged(state, unit)


def _committed(state: State, unit: Unit) -> float:
    """What is spent, and what is kept back so that the winner can be reviewed."""
    charged, reviewer = _charged(state, unit), state.settings.reviewer
    if not reviewer or (cap := _cap(state, reviewer, unit)) is None:
        return charged
    # Twice the cost: diffs grow, and after a rejection the next in line needs a review too.
    guess = max(_REVIEW_SHARE * cap, _dearest(state, reviewer, unit) or 0)
    return charged + (2 * _review_cost(state, unit) or guess)


def _review_cost(state: State, unit: Unit) -> float:
    """Of the dearest so far."""

    def amount(cost: Spend) -> float:
        if unit == "tokens":
            return cost.tokens or 0
        return (cost.tokens or 0) * _stand_in(state) if cost.usd is None else cost.usd

    reports = (each for review in state.reviews.values() for each in review.reports)
    return max((amount(each.needed or each.spend) for each in reports), default=0)


def _charged(state: State, unit: Unit) -> float:
    """A session that was killed before it could say counts as its agent's dearest."""
    total = float(getattr(state.accounts.spend, unit) or 0)
    for agent, account in state.accounts.by_agent.items():
        silent = account.unaccounted if unit == "usd" else account.uncounted
        total += silent * (_dearest(state, agent, unit) or 0)
        if unit == "usd":
            total += account.unpriced_tokens * _stand_in(state)
    return total


def will_polish(manifest: Manifest) -> bool:
    """The first generation always breeds, and the other policies never close a run."""
    search, caps = manifest.search, manifest.budget
    has_second = caps.generations != 1 and (caps.attempts or inf) > search.population
    return bool(search.polish) and has_second and search.policy in _POLISHING_POLICIES


def phase(state: State, generation: int) -> Phase:
    search = state.manifest.search
    if generation == 1 or not search.polish:
        return "breed"
    left = generations_left(state, generation)
    if left <= search.polish:
        # A budget that was raised since the polish goes to the search.
        goes_on = _follows_polish(state, generation) and not _polish_is_free(state)
        return "breed" if goes_on else "polish"
    # The shortest program that has a record's score is one that only repeats the answer.
    simplifies = search.simplify and not state.manifest.objective.record
    return "simplify" if simplifies and left == search.polish + 1 else "breed"


def room(state: State, phase: Phase) -> int:
    """How many attempts to plan, so that none is left waiting in front of the polish."""
    limits = [state.manifest.search.population]
    if (attempts := state.manifest.budget.attempts) is not None:
        limits.append(attempts - (len(state.attempts) - 1))
    if phase != "polish" and _polish_is_free(state):
        limits.append(_paid_sessions_left(state) or limits[0])
    return max(1, min(limits))


def generations_left(state: State, generation: int) -> float:
    """With this one counted."""
    return min(_left_by_each_cap(state, generation), default=inf)


def _left_by_each_cap(state: State, generation: int) -> Iterator[int]:
    caps, search = state.manifest.budget, state.manifest.search
    begun = len(state.generations.get(generation, ()))
    if caps.generations is not None:
        yield caps.generations - generation + 1
    if caps.attempts is not None:
        yield ceil((caps.attempts - (len(state.attempts) - 1) + begun) / search.population)
    # With less patience than this, polishing would leave too little of it to the search.
    if (limit := patience(state)) and limit >= search.polish + 2:
        yield limit - max(0, generation - 1 - state.last_gain)
    if caps.minutes and state.elapsed:
        yield ceil((60 * caps.minutes / state.elapsed - 1) * (generation - 1) - _MARGIN)
    if not _polish_is_free(state):
        for sessions in _sessions_likely(state):
            yield ceil((sessions - len(state.pending) + begun) / search.population - _MARGIN)
    elif sure := _paid_sessions_left(state):
        yield ceil(sure / search.population) + search.polish
    elif sure == 0 and not _follows_polish(state, generation):
        yield search.polish


def _sessions_likely(state: State) -> Iterator[float]:
    """At the mean cost so far. The last one needs room for the dearest."""
    accounts = state.accounts
    for unit in () if state.is_free else _UNITS:
        cap, spent = getattr(state.manifest.budget, unit), getattr(accounts.spend, unit)
        if cap is not None and spent and state.judged:
            dearest = max(getattr(each.dearest, unit) or 0 for each in accounts.by_agent.values())
            yield min(1e12, (cap - spent - dearest) * state.judged / spent + 1)


def _paid_sessions_left(state: State) -> int | None:
    counts = (sessions_left(state, each) for each in state.settings.agents)
    left = min((each for each in counts if each is not None), default=None)
    return left and max(0, left - len(state.pending))


def _polish_is_free(state: State) -> bool:
    polisher = state.manifest.search.polisher
    return polisher is not None and resolve(polisher, state.manifest).is_free


def _follows_polish(state: State, generation: int) -> bool:
    """Whether the generations before this one were all the polish that a run gets."""
    return all(
        any(each.assignment.kind == "polish" for each in state.generations[earlier])
        for earlier in range(max(1, generation - state.manifest.search.polish), generation)
    )
