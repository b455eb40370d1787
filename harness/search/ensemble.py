"""Which of a run's agents gets an attempt: Thompson sampling on gain per dollar."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harness.model import Assignment, derive_seed
from harness.search import budget
from harness.search.state import Attempt, State

ADD_CREDIT = "Add credit to the account"  # The one refusal that other agents may work through.
_REMEMBERED = 120  # Attempts. An agent that opens well may finish badly, and the other way round.
_AT_RANDOM = 0.05
# Of the dearest agent's cost. Even a free attempt takes a place in its generation.
_LEAST_COST = 0.2
_BRIEF_SECONDS = 10  # A pause that is worth sitting out.


def staff(state: State, assignments: Sequence[Assignment], now: float = 0) -> list[Assignment]:
    agents, search = state.settings.agents, state.manifest.search
    rewards = _rewards(state) if len(agents) > 1 else {}

    def agent_for(assignment: Assignment) -> str:
        if assignment.kind == "polish" and search.polisher:
            return search.polisher
        able = _able(state, assignment, now or state.updated_at) if len(agents) > 1 else agents
        if len(able) == 1 or not all(state.accounts.by_agent[each].sessions for each in able):
            return able[(assignment.attempt - 1) % len(able)]
        draws = random.Random(derive_seed(search.seed, "ensemble", assignment.attempt))
        if draws.random() < _AT_RANDOM:
            return draws.choice(able)
        costs = _costs(state, able)
        return max(able, key=lambda each: _sample(draws, rewards.get(each, [])) / costs[each])

    return [replace(each, agent=each.agent or agent_for(each)) for each in assignments]


def restaff(state: State, now: float) -> dict[int, str]:
    """A new agent for each waiting attempt whose own has left the run, or is holding it up."""
    settings, search, found = state.settings, state.manifest.search, {}
    for assignment in (state.work(each).assignment for each in sorted(state.waiting)):
        if assignment.only_answers:
            named = settings.reviewer if assignment.kind == "review" else search.orchestrator
            if named and named != assignment.agent:
                found[assignment.attempt] = named
            continue
        if assignment.is_pinned:
            continue
        if (assignment.kind, assignment.agent) == ("tune", "tuner"):
            continue
        if assignment.kind == "polish" and search.polisher:
            has_left = assignment.agent != search.polisher
        else:  # A policy of the user's may ask for any agent of the run.
            has_left = assignment.agent not in (
                settings.every_agent if ".py" in search.policy else settings.agents
            )
        if has_left or is_out(state, assignment.agent, now):
            (new,) = staff(state, [replace(assignment, agent="")], now)
            if has_left or not (is_out(state, new.agent, now) or budget.blocks(state, new)):
                found[assignment.attempt] = new.agent
    return found


def is_out(state: State, agent: str, now: float) -> bool:
    """Of quota or credit, or in an outage that lasts."""
    paused_until = state.accounts.by_agent[agent].paused_until
    return agent in state.no_credit or paused_until > now + _BRIEF_SECONDS


def _able(state: State, assignment: Assignment, now: float) -> Sequence[str]:
    """Those that the budget can pay, and of them, those that can start soonest."""
    agents, accounts = state.settings.agents, state.accounts.by_agent
    paid = [each for each in agents if not budget.blocks(state, replace(assignment, agent=each))]
    in_credit = [each for each in paid if each not in state.no_credit]
    ready = [each for each in in_credit if accounts[each].paused_until <= now]
    return ready or in_credit or paid or agents


def _rewards(state: State) -> dict[str, list[float]]:
    """Each gain as a share of its generation's largest, since gains shrink as a run goes on."""
    latest = state.latest(_REMEMBERED)
    gains = [
        (each.assignment, _gain(state, each)) for each in latest if each.session and each.verdict
    ]
    largest: defaultdict[int, float] = defaultdict(float)
    for assignment, gain in gains:
        largest[assignment.generation] = max(largest[assignment.generation], gain)
    rewards = defaultdict(list)
    for assignment, gain in gains:
        rewards[assignment.agent].append(gain and gain / largest[assignment.generation])
    return rewards


def _gain(state: State, attempt: Attempt) -> float:
    before = state.attempts[attempt.assignment.parent].score
    if attempt.score is None or before is None:
        return 0
    return max(0, state.manifest.objective.sign * (attempt.score / 2 - before / 2))  # No overflow.


def _costs(state: State, agents: Sequence[str]) -> dict[str, float]:
    """Of a mean session. One whose cost is unknown is taken to be as dear as any."""
    known = {}
    for agent in agents:
        account = state.accounts.by_agent[agent]
        if counted := account.sessions - account.unaccounted:
            unpriced = account.unpriced_tokens / budget.TOKENS_PER_UNPRICED_DOLLAR
            known[agent] = ((account.spend.usd or 0) + unpriced) / counted
    dearest = max(known.values(), default=0) or 1
    return {each: max(known.get(each, dearest), _LEAST_COST * dearest) for each in agents}


def _sample(draws: random.Random, rewards: list[float]) -> float:
    won = sum(rewards)
    return draws.betavariate(0.5 + won, 0.5 + len(rewards) - won)
