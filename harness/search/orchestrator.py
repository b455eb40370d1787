"""The orchestrator: an agent that decides each generation, by the commands that a person uses."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from math import inf

from harness.errors import UserError, suggestion
from harness.events import Orchestrated
from harness.manifest import Manifest
from harness.model import (
    SEED,
    Assignment,
    Blobs,
    Changes,
    Decision,
    Spawn,
    excerpt,
    overlay,
)
from harness.problem.contents import Problem
from harness.problem.edits import EditRules
from harness.resolved_agent import resolve
from harness.search import budget, ensemble, record, spawn
from harness.search.plan import Draft, Plan
from harness.search.prompt import PromptWriter, distil, evaluator_copy
from harness.search.skills import Skill
from harness.search.state import Attempt, State

_OPTIONS = {
    "spawn": ("--from", "--operator", "--agent", "--json"),
    "prune": ("--reason", "--json"),
    "revive": ("--reason", "--json"),
    "stop": ("--reason", "--json"),
}
DECIDING_COMMANDS = tuple(_OPTIONS)
MOST_COMMANDS = 500
ACCEPTED = "Accepted. It takes effect when this session ends."
_IDEA_CHARACTERS, _REASON_CHARACTERS, _SUMMARY_CHARACTERS = 2000, 500, 600
_BEST_SHOWN, _LATEST_SHOWN, _LINEAGES_SHOWN, _EARLIER_SHOWN = 10, 40, 40, 3
_PROGRAM_CHARACTERS, _FILES_SHOWN = 16_000, 8

# A sentence may begin with "stop", so without `harness` that word must stand alone or explain.
_COMMAND = re.compile(
    r"""(?mx) ^[ \t>*`$-]* (?:\d+[.)][ \t`]+)?
    (?: harness[ \t]+ | (?!stop[ \t]+[^-"'\s]) )
    ((?:spawn|prune|revive|stop) (?:[ \t].*?)?) [ \t`\r]*$"""
)
_WORD = re.compile(r""""((?:[^"\\]|\\.)*)"(?!\S)|'(.*?)'(?!\S)|(\S+)""")

Words = tuple[str, ...]
Operators = Mapping[str, Skill]


def check(manifest: Manifest) -> None:
    name, policy = manifest.search.orchestrator, manifest.search.policy
    if name and resolve(name, manifest).kind == "tuner":
        raise UserError("search.orchestrator", "the tuner cannot decide", "Name another agent")
    if name and policy in ("independent", "manual"):
        cause = f"it cannot lead a search whose policy is {policy}"
        raise UserError("search.orchestrator", cause, "Leave out one of the two")


def is_due(state: State) -> bool:
    """Whether to ask it now. Nothing is bought for a generation that could not be made."""
    latest = state.generations.get(state.generation, [])
    at_work = sum(each.verdict is None for each in latest)
    is_settled = 2 * at_work <= len(latest) if state.overlaps else not state.pending
    if not is_settled or state.stopped_by_orchestrator or budget.search_is_over(state):
        return False
    place = len(state.attempts), state.generation + 1
    return not all(budget.spent(state, *place, each) for each in _writers(state))


def _writers(state: State) -> list[str]:
    return [*state.settings.agents, *filter(None, [state.manifest.search.polisher])]


def why_left_out(state: State, session: Attempt, now: float) -> str | None:
    """Why a waiting session is not to start."""
    agent, workers = session.assignment.agent, state.settings.agents
    if session is not state.asked or not state.manifest.search.orchestrator:
        return "the run no longer has it"
    is_out = partial(ensemble.is_out, state, now=now)
    if agent in state.no_credit or (is_out(agent) and not all(map(is_out, workers))):
        return state.no_credit.get(agent) or "it cannot work for now, and the others can"
    is_last = all(budget.sessions_left(state, each) in (0, 1) for each in workers)
    if is_last and not resolve(agent, state.manifest).is_free:
        return "what is left of the budget is kept for an attempt"
    return budget.blocks(state, session.assignment)


def commands_in(answer: str) -> list[Words]:
    """Of an agent that has run none. A shell would stumble on the apostrophes of a bare idea."""
    lines = _COMMAND.findall(answer)[:MOST_COMMANDS]
    return [
        tuple("".join(each).replace('\\"', '"') for each in _WORD.findall(line[:8000]))
        for line in lines
    ]


def without_commands(answer: str) -> str:
    return re.sub(r"(?m)^```\w*$", "", _COMMAND.sub("", answer.replace(ACCEPTED, ""))).strip()


def decide(
    run: str, state: State, operators: Operators, earlier: Sequence[Decision], words: Words
) -> Decision:
    """What one command asks for. Raises UserError if it cannot follow the earlier ones."""
    action, place = words[0], f"harness {words[0]}"
    options, rest = record.parse(run, action, words[1:], *_OPTIONS[action])
    last = {name: values[-1] for name, values in options.items()}
    if action == "spawn":
        parents = tuple(_number(state, each) for each in options.get("--from", ()))
        idea = " ".join(" ".join(rest).split())
        wanted = Spawn(idea, parents, last.get("--operator", ""), last.get("--agent", ""))
        _check_spawn(state, wanted, operators, earlier)
        return Decision("spawn", spawn=wanted)
    subject = rest.pop(0).removeprefix("lineage/") if rest and action != "stop" else ""
    reason = excerpt(last.get("--reason") or " ".join(rest), _REASON_CHARACTERS)
    if action == "stop":
        return Decision("stop", reason=reason)
    if not (lineage := state.lineages.get(subject)):
        remedy = suggestion(subject, islice(reversed(state.lineages), _LINEAGES_SHOWN))
        raise UserError(place, f"there is no lineage {subject[:80]}".strip(), remedy)
    if any(each.subject == subject for each in earlier):
        raise UserError(place, f"you have decided on {subject} already", "Leave it at that")
    if action == "prune":
        if lineage.state != "alive" or lineage.revived:
            cause = "was revived, and is owed an attempt" if lineage.revived else "has ended"
            raise UserError(place, f"{subject} {cause}", "Leave it at that")
        return Decision("prune", subject, reason)
    # The user's own `revive` also overrules a rejection, which no agent may do.
    if lineage.state != "pruned" or lineage.dismissed or not lineage.best:
        cause = f"{subject} is alive, was ended by the user or for cheating, or has no score"
        raise UserError(place, cause, "Choose another lineage")
    _require_room(state, place, earlier)
    return Decision("revive", subject, reason)


def _number(state: State, name: str) -> int:
    named = {"seed": state.seed, "best": state.best or state.seed}
    if name.isdecimal() and len(name) < 20:
        return int(name)
    if name not in named:
        raise UserError("harness spawn", f"--from {name[:80]} is no attempt", "Give its number")
    return named[name].number


def _check_spawn(
    state: State, wanted: Spawn, operators: Operators, earlier: Sequence[Decision]
) -> None:
    place = "harness spawn"
    if len(wanted.idea) > _IDEA_CHARACTERS or "```" in wanted.idea:
        cause = f"an idea has no code, and at most {_IDEA_CHARACTERS} characters"
        raise UserError(place, cause, "Say it in a few sentences")
    if wanted.agent and wanted.agent not in _writers(state):
        cause = f"{wanted.agent[:80]} makes no attempts in this run"
        raise UserError(place, cause, "Leave out --agent")
    for parent in filter(None, map(state.attempts.get, wanted.parents)):
        lineage = state.lineages.get(parent.assignment.lineage)
        if lineage and lineage.dismissed:
            cause = f"attempt {parent.number} is out of the running"
            raise UserError(place, cause, "Choose another")
    spawn.check(state, wanted, operators, _require_room(state, place, earlier))


def _require_room(state: State, place: str, earlier: Sequence[Decision]) -> int:
    """Gives the places that are taken. Without it, `budget.generations` would cap nothing."""
    taken = sum(each.action in ("spawn", "revive") for each in earlier)
    if taken >= (places := _places(state)):
        raise UserError(place, f"all {places} places of this generation are taken", "Finish now")
    return taken


def _places(state: State) -> int:
    return budget.room(state, "polish")


def conclusion(run: str, state: State, operators: Operators) -> Orchestrated | None:
    """Once its session has ended. Each command is checked again, since the run has moved on."""
    if state.rescoring or not (state.asked and (result := state.asked.session)):
        return None
    decisions: list[Decision] = []
    refused = []
    for words in result.commands:
        try:
            decisions.append(decide(run, state, operators, decisions, words))
        except UserError as error:
            refused.append(excerpt(str(error), _REASON_CHARACTERS))
    fallback = None
    if all(each.action == "prune" for each in decisions):
        fallback = "it planned no attempt"
        if result.verdict and result.verdict.kind == "cancelled":
            fallback = f"it was left out: {result.verdict.reason}"
        elif result.report.failure:
            fallback = f"it failed: {excerpt(result.report.failure, _REASON_CHARACTERS)}"
    return Orchestrated(state.asked.number, tuple(decisions), tuple(refused), fallback)


def plan(state: State, policy: Callable[[], Plan]) -> Plan | None:
    """What its latest decisions still call for. None once their generation has been planned."""
    if not (decided := next(reversed(state.decisions.values()), None)):
        return None
    generation = state.orchestrations[decided.session].assignment.generation
    is_begun = any(not each.assignment.request for each in state.generations.get(generation, ()))
    if not decided.fallback:
        if is_begun or not (assignments := _assignments(state, decided, generation)):
            return None
        return Plan(assignments)
    built_in = policy()
    is_within = built_in.assignments and built_in.assignments[0].generation <= generation
    return built_in if is_within or state.generation < generation else None


def _assignments(state: State, decided: Orchestrated, generation: int) -> list[Assignment]:
    draft = Draft(state, [], generation)
    for wanted in filter(None, (each.spawn for each in decided.decisions)):
        # A review may have come in between.
        if not any(state.attempts[each].is_cheat for each in wanted.parents):
            spawn.add(draft, state, wanted)
    served = {each.lineage for each in draft.assignments}
    for lineage in state.alive.values():
        if lineage.revived and lineage.name not in served:
            draft.improve(lineage, [])
    return draft.assignments


def brief(writer: PromptWriter, blobs: Blobs) -> Assignment:
    """Its session for the next generation, which works in the best program so far."""
    state, problem, skills = writer.state, writer.problem, writer.skills
    manifest, best, generation = state.manifest, state.best or state.seed, state.generation + 1
    agent = resolve(manifest.search.orchestrator or "", manifest)
    latest = state.latest(_LATEST_SHOWN)
    numbers = {SEED, *(each.number for each in (*islice(state.ranked(), _BEST_SHOWN), *latest))}
    views = [record.attempt_view(state.attempts[each]) for each in sorted(numbers)]
    history = [each for each in views if each["verdict"]]
    names = [*reversed(state.alive), *(each.assignment.lineage for each in latest if each.number)]
    names = sorted(islice(dict.fromkeys(names), _LINEAGES_SHOWN))
    lineages = [record.lineage_view(state.lineages[each]) for each in names]
    left, usd = budget.generations_left(state, generation), manifest.budget.usd
    prompt = skills.render(
        "orchestrator",
        manifest=manifest,
        statement=problem.statement,
        evaluator=evaluator_copy(manifest.evaluator.file),
        skills=skills.orchestrator,
        generation=generation,
        has_tools=agent.has_tools,
        agents=state.settings.agents,
        history=[record.attempt_line(each, _SUMMARY_CHARACTERS) for each in history],
        at_work=[each for each in views if not each["verdict"]],
        lineages=list(map(record.lineage_line, lineages)),
        best=best.number,
        stall=state.generations_without_gain,
        is_noisy=state.is_noisy,
        notes=distil(state, skills, numbers),
        earlier=list(_earlier(state))[::-1],
        program={} if agent.has_tools else _program(problem, writer.changes_of(best.number)),
        places=_places(state),
        generations_left=None if left == inf else max(1, left),
        usd_left=usd and max(0, usd - (state.accounts.spend.usd or 0)),
    )
    number = min(state.orchestrations, default=0) - 1
    session = Assignment(number, generation, "", "orchestrator", (best.number,), agent=agent.name)
    session = replace(session, skills=tuple(each.label for each in skills.orchestrator))
    return writer.attach(
        session, prompt, blobs, history=history, lineages=lineages, places=_places(state)
    )


def _earlier(state: State) -> Iterator[dict[str, object]]:
    for decided in islice(reversed(state.decisions.values()), _EARLIER_SHOWN):
        session = state.orchestrations[decided.session]
        fallback = f" [The built-in policy planned, since {decided.fallback}.]"
        yield {
            "generation": session.assignment.generation,
            "reason": excerpt(without_commands(session.summary), 2 * _SUMMARY_CHARACTERS)
            + fallback * bool(decided.fallback),
            "refused": decided.refused[:5],
        }


def _program(problem: Problem, changes: Changes) -> dict[str, str]:
    """For an agent that cannot open it: the changed files first, and none cut in mid-line."""
    files, shown, room = overlay(problem.seed, changes), {}, _PROGRAM_CHARACTERS
    editable = filter(EditRules(problem).is_editable, files)
    for path in sorted(editable, key=lambda each: each not in changes)[:_FILES_SHOWN]:
        if b"\0" not in files[path].content and len(text := files[path].text.strip()) <= room:
            shown[path], room = text, room - len(text)
    return shown
