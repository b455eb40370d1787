"""Ruthless pruning: which lineages live on."""

from harness.search.state import Lineage, State


def prune(state: State) -> tuple[list[Lineage], dict[str, str]]:
    """The survivors, best first, and the reason that each other living lineage dies."""
    pruned = {
        name: "none of its attempts scored" for name, each in state.alive.items() if not each.best
    }
    ranked = sorted(
        (each.best.rank, each.best.score, each.name)
        for each in state.alive.values()
        if each.best and each.best.score is not None
    )
    survivors: list[Lineage] = []
    revived: list[Lineage] = []
    for _, score, name in ranked:
        if survivors and state.alive[name].revived:
            revived.append(state.alive[name])
        elif survivors and (reason := _shortfall(state, score) or _crowding(state, survivors)):
            pruned[name] = reason
        else:
            survivors.append(state.alive[name])
    return [*survivors[:1], *revived, *survivors[1:]], pruned


def _shortfall(state: State, score: float) -> str | None:
    objective, share = state.manifest.objective, state.manifest.search.prune_below
    if not share or (benchmark := objective.benchmark) is None or benchmark <= 0:
        return None
    if objective.direction == "maximize" and score < share * benchmark:
        return f"its best, {score:.7g}, is under {share:g} of the benchmark"
    if objective.direction == "minimize" and score > benchmark / share:
        return f"its best, {score:.7g}, is over 1/{share:g} of the benchmark"
    return None


def _crowding(state: State, survivors: list[Lineage]) -> str | None:
    room = state.manifest.search.survivors
    return f"not among the best {room}" if len(survivors) >= room else None
