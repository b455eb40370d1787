"""The default search: a population at a time, pruned between generations, polished at the end."""

from collections.abc import Sequence

from harness.model import SEED
from harness.search.plan import Draft, Plan
from harness.search.selection import prune
from harness.search.state import Attempt, State

_WINNERS_SHOWN = 3
_STALL_GENERATIONS = 2


def plan(state: State, strategies: Sequence[str]) -> Plan:
    if state.pending:
        return Plan()
    search, generation = state.manifest.search, state.generation + 1
    survivors, pruned = prune(state)
    winners = [each.best for each in survivors if each.best]
    shown = [each.number for each in winners[:_WINNERS_SHOWN]]
    dropped_in = [each for each in strategies if each not in state.strategy_uses and generation > 1]
    draft = Draft(state, [each for each in strategies if each not in dropped_in], generation)
    room = max(1, search.population - len(dropped_in))
    if winners and _is_polishing(state, generation):
        _polish(draft, state, winners[0], room)
    else:
        _breed(draft, state, winners, shown, room)
    for strategy in dropped_in:
        draft.branch("explore", [SEED], shown, strategy)
    return Plan(draft.assignments, pruned)


def _is_polishing(state: State, generation: int) -> bool:
    last = state.manifest.budget.generations
    return last is not None and generation > last - state.manifest.search.polish


def _polish(draft: Draft, state: State, winner: Attempt, room: int) -> None:
    if state.best is state.seed:
        winner = state.seed
    else:
        draft.extend(winner.assignment.lineage, "polish", [winner.number], [winner.number])
    while len(draft.assignments) < room:
        draft.branch("polish", [winner.number], [winner.number] if winner.number else [])


def _breed(draft: Draft, state: State, winners: list[Attempt], shown: list[int], room: int) -> None:
    stall = state.generations_without_gain
    # With room for one attempt only, starting afresh takes turns with improving.
    afresh = stall >= _STALL_GENERATIONS and (room > 1 or stall % 2 == 0)
    for winner in winners[: room - afresh]:
        draft.extend(winner.assignment.lineage, "improve", [winner.number], shown)
    for turn in range(room - afresh - len(draft.assignments)):
        kind = ("crossover", "fork", "explore")[(turn + state.generation - 1) % 3]
        parents = [each.number for each in winners[turn // 3 % len(winners) :]] if winners else []
        if kind == "explore" or not parents:
            draft.branch("explore", [SEED], shown)
        elif kind == "crossover" and len(parents) > 1:
            draft.branch("crossover", parents[:2], list(dict.fromkeys([*parents[:2], *shown])))
        else:
            draft.branch("improve", parents[:1], shown)
    if afresh:
        draft.branch("explore", [SEED], [])
