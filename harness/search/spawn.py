"""Attempts that someone asks for by name, with `spawn` or `submit`, under any policy."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harness.errors import UserError, suggestion
from harness.model import OUTSIDE, SEED, Spawn, operator_kind, operator_traits
from harness.search import budget
from harness.search.plan import Draft
from harness.search.prompt import occasions
from harness.search.selection import WINNERS_SHOWN, is_settled, leaders
from harness.search.skills import Skill, read_skills
from harness.search.state import State

MAX_CHARACTERS = 4000  # Of anything that a person adds to a prompt.
_FREE = "tuner"  # A submitted program counts against the budget as a free agent's does.


def is_manual(state: State) -> bool:
    return state.manifest.search.policy == "manual"


def check(
    state: State,
    spawn: Spawn,
    operators: Mapping[str, Skill],
    ahead: int = 0,
    any_agent: bool = False,
) -> None:
    """`ahead` counts those that come before it and are not planned yet."""
    command = "submit" if spawn.program else "spawn"
    if not (spawn.program or spawn.idea.strip()):
        raise UserError(command, "the idea is empty", "Say what the attempt should try")
    if len(spawn.idea) > MAX_CHARACTERS:
        cause = f"the text is longer than {MAX_CHARACTERS} characters"
        raise UserError(command, cause, "Shorten it")
    _check_parents(state, spawn)
    if spawn.operator and spawn.operator not in offered(operators):
        remedy = suggestion(spawn.operator, offered(operators))
        raise UserError(f"--operator {spawn.operator}", "there is no such operator", remedy)
    if spawn.operator == "crossover" and len(spawn.parents) < 2:
        raise UserError("--operator crossover", "it needs two parents", "Give --from twice")
    agents = state.settings.every_agent
    if spawn.agent and not (any_agent or spawn.agent in agents):
        remedy = suggestion(spawn.agent, agents)
        raise UserError(f"--agent {spawn.agent}", "it is not an agent of this run", remedy)
    if cap := spent(state, _FREE if spawn.program else spawn.agent, ahead):
        raise UserError(command, cap, "Only harness resume with a larger budget allows more")


def _check_parents(state: State, spawn: Spawn) -> None:
    if len({*spawn.parents}) < len(spawn.parents):
        raise UserError("--from", "it names one attempt twice", "Give each parent once")
    for number in spawn.parents:
        if (parent := state.attempts.get(number)) is None:
            remedy = f"Choose one from 0 to {len(state.attempts) - 1}"
            raise UserError(f"--from {number}", "the run has no such attempt", remedy)
        if number == SEED:
            continue
        if not parent.verdict:
            raise UserError(f"--from {number}", "it has no verdict yet", "Wait for that")
        if parent.is_cheat:
            raise UserError(f"--from {number}", f"it was {parent.verdict.kind}", "Choose another")


def read_operators(state: State) -> Mapping[str, Skill]:
    """For a process other than the driver, which has read them already."""
    cwd, problem = Path(state.settings.cwd), Path(state.settings.source)
    return read_skills(cwd, problem, occasions(state.manifest)).operators


def offered(operators: Mapping[str, Skill]) -> list[str]:
    return [name for name, each in operators.items() if _makes_a_program(each)]


def _makes_a_program(operator: Skill) -> bool:
    """The other bundled ones are templates for the parts of a prompt."""
    kind = operator_kind(operator.name)
    if kind == "custom":
        return operator.origin != "bundled"
    return kind not in ("seed", "submit") and not operator_traits(kind).only_answers


def spent(state: State, agent: str = "", ahead: int = 0) -> str | None:
    """The cap that leaves no room for one more attempt by this agent, or by any of the run's."""
    caps = [
        budget.spent(state, len(state.attempts) + ahead, generation(state, ahead), each)
        for each in ([agent] if agent else state.settings.agents)
    ]
    return caps[0] if all(caps) else None


def generation(state: State, ahead: int = 0) -> int:
    """It joins the one under way. With no policy to open them, each holds a population."""
    current = max(1, state.generation)
    begun = len(state.generations.get(current, ()))
    size = state.manifest.search.population
    return current + (min(begun, size) + ahead) // size if is_manual(state) else current


def add(draft: Draft, state: State, spawn: Spawn) -> None:
    """The draft should offer no strategies, since one would compete with the idea."""
    is_fresh = spawn.program or spawn.operator == "explore"
    parents = spawn.parents or (SEED if is_fresh else (state.best or state.seed).number,)
    operator = "submit" if spawn.program else spawn.operator or _operator(state, parents)
    is_informed = state.manifest.search.policy != "independent"
    winners = [each.number for each in leaders(state)[:WINNERS_SHOWN]] if is_informed else []
    mates = [each for each in parents if each != SEED] if len(parents) > 1 else []
    shown = [] if spawn.program else list(dict.fromkeys([*mates, *winners]))
    parent = state.attempts[parents[0]]
    lineage = state.alive.get(parent.assignment.lineage)
    taken = {each.lineage for each in draft.assignments}
    is_tip = lineage and lineage.tip is parent and (is_settled(lineage) or lineage.revived)
    if lineage and is_tip and len(parents) == 1 and lineage.name not in taken:
        draft.extend(lineage.name, operator, parents, shown)
    else:
        draft.branch(operator, parents, shown)
    draft.assignments[-1] = replace(
        draft.assignments[-1],
        idea=None if spawn.program else spawn.idea.strip(),
        agent=OUTSIDE if spawn.program else spawn.agent,
        is_pinned=bool(spawn.agent),
        informed=is_informed,
    )


def _operator(state: State, parents: tuple[int, ...]) -> str:
    if len(parents) > 1:
        return "crossover"
    if parents[0] == SEED:
        return "explore"
    verdict = state.attempts[parents[0]].verdict
    return "repair" if verdict and verdict.kind == "crashed" else "improve"
