"""The control arm: every attempt starts from the seed, and is told nothing of the others."""

from collections.abc import Sequence
from dataclasses import replace

from harness.model import SEED
from harness.search.plan import Plan, steady_draft
from harness.search.selection import prune
from harness.search.state import State


def plan(state: State, strategies: Sequence[str]) -> Plan:
    draft, places = steady_draft(state, strategies)
    # Nothing depends on which lineages live. This only keeps the list of them short.
    _, pruned = prune(state, state.manifest.search.survivors)
    revived = [each for each in state.alive.values() if each.revived]
    for lineage in revived[:places]:
        draft.extend(lineage.name, "explore", [SEED], [])
    while len(draft.assignments) < places:
        draft.branch("explore", [SEED], [])
    return Plan([replace(each, informed=False) for each in draft.assignments], pruned)
