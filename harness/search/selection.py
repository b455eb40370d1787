"""Pruning: which lineages live on, and which failure earns a second chance."""

from collections.abc import Collection, Hashable, Sequence

from harness.model import SEED
from harness.search.state import Attempt, Lineage, State

WINNERS_SHOWN = 3  # To each attempt, as inspirations.


def prune(state: State, room: int) -> tuple[list[Lineage], dict[str, str]]:
    """The survivors, best first, and the reason that each other living lineage dies."""
    pruned = unscored(state)
    revived = [each for each in state.alive.values() if each.revived and not each.best]
    survivors: list[Lineage] = []
    niches: dict[Hashable, int] = {}
    for best in leaders(state):
        lineage = state.alive[best.assignment.lineage]
        if survivors and lineage.revived:
            revived.append(lineage)
        elif survivors and (
            reason := _shortfall(state, best)
            or twinned(niches, best)
            or (len(survivors) >= room and f"not among the best {room}")
        ):
            pruned |= {lineage.name: reason} if is_settled(lineage) else {}
        else:
            survivors.append(lineage)
            niches[niche(best)] = best.number
    return [*survivors[:1], *revived, *survivors[1:]], pruned


def unscored(state: State) -> dict[str, str]:
    dead = (name for name, each in state.alive.items() if not each.best and is_settled(each))
    return dict.fromkeys(dead, "none of its attempts scored")


def is_settled(lineage: Lineage) -> bool:
    """Whether it may be pruned: no attempt of it is under way, or owed to the user."""
    return lineage.attempts[-1].verdict is not None and not lineage.revived


def leaders(state: State) -> list[Attempt]:
    """The best attempt of each living lineage, best first."""
    return sorted(
        (each.best for each in state.alive.values() if each.best), key=lambda each: each.rank or ()
    )


def champion(state: State, winners: Sequence[Attempt]) -> Attempt:
    """The first winner, or the seed while nothing alive has beaten it."""
    return min([*winners[:1], state.seed], key=lambda each: each.rank or (float("inf"),))


def niche(attempt: Attempt) -> Hashable:
    """With the score, since programs that give the same answers may still differ in speed."""
    first = attempt.first
    return (first.outputs, first.score) if first and first.outputs else attempt.number


def twinned(niches: dict[Hashable, int], attempt: Attempt) -> str | None:
    twin = niches.get(niche(attempt))
    return None if twin is None else f"its best has the same outputs as attempt {twin}"


def is_worth_repair(state: State, attempt: Attempt, winners: Collection[Attempt]) -> bool:
    """It crashed while trying something new, or while changing a winner. Each gets one chance."""
    assignment = attempt.assignment
    return (
        attempt.verdict is not None
        and attempt.verdict.kind == "crashed"
        and not attempt.children
        and assignment.traits.may_be_repaired
        and assignment.lineage in state.alive
        and assignment.parent in (SEED, *(each.number for each in winners))
    )


def _shortfall(state: State, best: Attempt) -> str | None:
    manifest, score, bar = state.manifest, best.score, state.manifest.pruning_bar
    if score is None or bar is None or manifest.objective.sign * (score - bar) >= 0:
        return None
    side = "under " if manifest.objective.sign > 0 else "over 1/"
    return f"its best, {score:.7g}, is {side}{manifest.search.prune_below:g} of the benchmark"
