"""The policies that plan a population at a time, prune between generations, and polish last."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice, repeat

from harness.manifest import MOST_TUNER_EVALUATIONS
from harness.model import SEED, Operator
from harness.resolved_agent import resolve
from harness.search import budget
from harness.search.plan import Draft, Plan
from harness.search.selection import WINNERS_SHOWN, champion, is_worth_repair, prune
from harness.search.state import Attempt, Lineage, State

_STALL_GENERATIONS, _TIME_TO_GROW = 2, 5
_FRUITLESS_TUNINGS = 2  # In a row, after which the tuner is left alone.
Move = tuple[Operator, list[int]]  # With its parents.
Variations = Callable[[State, list[Attempt], int], Iterator[Move]]  # For this generation.


def generations(state: State, strategies: Sequence[str]) -> Plan:
    """The default: the survivors are crossed and forked, and new approaches are tried."""
    return _plan(state, strategies, state.manifest.search.survivors, _variations, restarts=True)


def greedy(state: State, strategies: Sequence[str]) -> Plan:
    """Hill climbing: every attempt of a generation improves the best program so far."""
    return _plan(state, strategies, 1, _forks, restarts=False)


def _plan(
    state: State,
    strategies: Sequence[str],
    survivors: int,
    variations: Variations,
    restarts: bool,
) -> Plan:
    """Each survivor is improved, and `variations` fill the places that are left.

    Where generations overlap, a place is filled only once a slot is free for it, from all that
    is known by then.
    """
    free = state.settings.jobs - len(state.pending)
    if state.pending and not (state.overlaps and free > 0):
        return Plan()
    # Overlap ends once sessions have become quick, and the generation that it began is completed.
    may_be_open = state.overlaps or state.overlapping_generation == state.generation
    latest = state.generations.get(state.generation, ()) if may_be_open else ()
    begun = sum(each.assignment.kind != "tune" for each in latest)
    has_room = bool(latest) and begun < state.manifest.search.population
    generation, begun = (state.generation, begun) if has_room else (state.generation + 1, 0)
    lineages, pruned = prune(state, survivors) if generation > 1 else ([], {})
    winners = [each.best for each in lineages if each.best]
    shown = [each.number for each in winners[:WINNERS_SHOWN]]
    phase = budget.phase(state, generation) if winners else "breed"
    dropped_in = [each for each in strategies if each not in state.strategy_uses and generation > 1]
    draft = Draft(state, [each for each in strategies if each not in dropped_in], generation)
    room = min(state.manifest.search.population, begun + budget.room(state, phase))
    room = max(begun + 1, room - len(dropped_in))
    places = range(begun, min(room, begun + free) if state.overlaps else room)
    if phase == "polish":
        for _ in places:
            draft.polish(champion(state, winners))
    elif winners and _is_worth_tuning(state, leader := champion(state, winners), generation):
        draft.branch("tune", [leader.number], [])
        return Plan([replace(draft.assignments[0], agent="tuner")])
    else:
        stall = generation - 1 - state.last_gain
        is_stalled = stall >= _STALL_GENERATIONS
        # With room for one attempt only, starting afresh takes turns with improving.
        afresh = restarts and is_stalled and (room > 1 or stall % 2 == 0)
        is_too_early = restarts and _is_too_early(state, generation)
        broken = _broken(state, winners, generation)
        moves = _moves(state, winners, phase, broken, variations(state, winners, generation))
        moves = islice(moves, max(0, begun - len(lineages)), None)
        for place in places:
            if place == room - afresh:
                draft.branch("explore", [SEED], [])
            elif is_too_early and not (place < len(lineages) and lineages[place].revived):
                draft.branch("explore", [SEED], shown)
            elif place < len(lineages):
                _improve(draft, lineages[place], shown, is_fresh=is_stalled and not place)
            else:
                operator, parents = next(moves)
                mates = parents if operator == "crossover" else []
                draft.branch(operator, parents, list(dict.fromkeys([*mates, *shown])))
        if broken and places.stop < room:  # The place for its repair may be still to come.
            pruned.pop(broken.assignment.lineage, None)
    for strategy in dropped_in:
        draft.branch("explore", [SEED], shown, strategy)
    return Plan(draft.assignments, pruned)


def _is_too_early(state: State, generation: int) -> bool:
    """The first sessions to end are not the best, so a generation's worth must have scored.

    Not for long: where few attempts score, those are all the more worth building on.
    """
    scored = len(state.ranking.ranks) - 1
    is_few = state.overlaps and generation in (2, 3) and scored < state.manifest.search.population
    return is_few and budget.generations_left(state, generation) >= _TIME_TO_GROW


def _improve(draft: Draft, lineage: Lineage, shown: list[int], is_fresh: bool) -> None:
    if lineage.best and not lineage.attempts[-1].verdict and not lineage.revived:
        draft.branch("improve", [lineage.best.number], shown)  # It has a session at work.
    else:
        draft.improve(lineage, shown)
    draft.assignments[-1] = replace(draft.assignments[-1], fresh=is_fresh)


def _is_worth_tuning(state: State, leader: Attempt, generation: int) -> bool:
    """If that takes no longer than a session does. Under noise the tuner would chase luck."""
    search = state.manifest.search
    agents = {resolve(each, state.manifest).kind for each in state.settings.agents}
    is_wanted = search.polish and search.polisher in (None, "tuner") and "tuner" not in agents
    if not (state.overlaps and is_wanted and resolve("tuner", state.manifest).kind == "tuner"):
        return False
    is_new = leader.number != SEED and not leader.children and leader.assignment.kind != "tune"
    has_had_turn = any(x.assignment.kind == "tune" for x in state.generations.get(generation, ()))
    each_takes = leader.first.seconds if leader.first else 0
    seconds = (search.tuner_evaluations or MOST_TUNER_EVALUATIONS) * each_takes
    is_hopeful = not state.is_noisy and state.fruitless_tunings < _FRUITLESS_TUNINGS
    return is_new and not has_had_turn and is_hopeful and 0 < seconds <= state.mean_session_seconds


def _broken(state: State, winners: list[Attempt], generation: int) -> Attempt | None:
    latest = (x for each in (generation - 1, generation) for x in state.generations.get(each, ()))
    return next((each for each in latest if is_worth_repair(state, each, winners)), None)


def _moves(
    state: State,
    winners: list[Attempt],
    phase: budget.Phase,
    broken: Attempt | None,
    variations: Iterator[Move],
) -> Iterator[Move]:
    if phase == "simplify":
        yield "simplify", [champion(state, winners).number]
    if broken:
        yield "repair", [broken.number]
    yield from variations


def _forks(state: State, winners: list[Attempt], generation: int) -> Iterator[Move]:
    return repeat(("improve", [champion(state, winners).number]))


def _variations(state: State, winners: list[Attempt], generation: int) -> Iterator[Move]:
    numbers = [each.number for each in winners]
    # Now or never: a new approach seldom catches up with one that was improved a few times.
    if numbers and generation == 2 and budget.generations_left(state, 2) >= _TIME_TO_GROW:
        yield from repeat(("explore", [SEED]), 2)
    kinds = ("fork", "crossover") if generation % 2 else ("crossover", "fork")
    for turn, kind in enumerate(cycle([*kinds, "explore"])):
        parents = numbers[turn // 3 % len(numbers) :] if numbers else []
        if not parents:
            # An earlier run's winner is worth building on, as well as replacing.
            yield "improve" if state.settings.origin and turn % 2 == 0 else "explore", [SEED]
        elif kind == "explore":
            yield "explore", [SEED]
        elif kind == "crossover" and len(parents) > 1:
            yield "crossover", parents[:2]
        else:
            yield "improve", [champion(state, winners).number if turn < 3 else parents[0]]
