"""Which work can start now, and why a run ends."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from math import ceil

from harness.events import RunEnded, SessionStarted, Withheld
from harness.model import SEED, Purpose, Scoring, Verdict
from harness.resolved_agent import resolve
from harness.search import budget, orchestrator, review, spawn
from harness.search.noise import confirmation, finale, race
from harness.search.state import FAILURES_THAT_STOP, Attempt, State, duplicate_of, name_of

_CLOSING = ("playoff", "final", "holdout")


def next_step(state: State, attempt: Attempt) -> Scoring | Verdict | None:
    """For an unjudged attempt: what to measure, or its verdict if that takes no evaluation."""
    if state.rescoring.intersection(attempt.assignment.parents):
        return None  # Its commit goes on top of theirs.
    if session := attempt.session:
        if session.verdict:
            return session.verdict
        original = state.originals[session.fingerprint]
        # For a record, the same program may go on from another answer, or have better luck.
        if original != attempt.number and not state.manifest.objective.record:
            return duplicate_of(original)
        if spare := state.spare_verdicts.get(state.spare_key(attempt)):
            return spare
    return _next_stage(state, attempt)


def scorings(state: State) -> Iterator[Scoring]:
    """What must be measured before the search goes on."""
    if state.evaluator_error:
        return
    for number in sorted(state.unjudged):
        if isinstance(step := next_step(state, state.attempts[number]), Scoring):
            yield step
    yield from _first_holdout(state) or race(state) or _profile(state)


def closing_scorings(state: State) -> list[Scoring]:
    """What must be measured before the run ends."""
    if fault(state):
        return []
    winner, wanted = finale(state)
    if wanted or not winner:
        return wanted
    step = confirmation(state, winner)
    return step if isinstance(step, list) else []


def objection(state: State) -> Attempt | Withheld | None:
    """Once nothing is left to measure: the winner if it is still to be reviewed, or its fall."""
    if fault(state) or review.under_way(state) or not (winner := finale(state)[0]):
        return None
    # The holdout goes first, since it costs no money.
    if isinstance(step := confirmation(state, winner), Verdict):
        return Withheld(winner.number, step)
    return winner if review.is_due(state, winner) else None


def unpaid_review(state: State) -> Withheld | None:
    """What nobody can be paid to read may not win."""
    session = review.under_way(state)
    if not session or state.in_session or not (cap := budget.blocks(state, session.assignment)):
        return None
    attempt = state.attempts[session.assignment.parent]
    if not review.is_due(state, attempt):
        return None
    reason = f"it scored {attempt.score:.6g}, but could not be reviewed: {cap}"
    return Withheld(attempt.number, Verdict("unreviewed", reason=reason))


def cancellations(state: State, now: float) -> Iterator[tuple[int, str]]:
    """The waiting sessions that are no longer wanted, each with the reason."""
    for number in sorted(state.waiting, reverse=True):
        attempt = state.work(number)
        if number in state.reviews:
            is_wanted = review.is_due(state, state.attempts[attempt.assignment.parent])
            reason = None if is_wanted else "the review is no longer needed"
        elif number < 0:
            reason = orchestrator.why_left_out(state, attempt, now)
        elif (lineage := state.lineages[attempt.assignment.lineage]).state != "alive":
            reason = f"its lineage was {lineage.state}"
        else:
            reason = attempt.revoked
        if reason:
            yield number, reason


def session_starts(state: State, slots: int, now: float) -> Iterator[SessionStarted]:
    """Record each before asking for the next: it takes its share of the budget."""
    # Even a run that is told to stop has its winner reviewed.
    may_start = state.waiting if _is_open(state) else state.waiting & state.reviews.keys()
    for number in sorted(may_start) if slots > 0 and not fault(state) else ():
        attempt = state.work(number)
        if slots <= 0 or budget.blocks(state, attempt.assignment):
            return
        if attempt is state.asked and orchestrator.why_left_out(state, attempt, now):
            continue
        agent = attempt.assignment.agent
        if now < state.accounts.by_agent[agent].paused_until or agent in state.no_credit:
            continue
        # Slots that scoring holds now will want a share as well.
        sharers = max(1, state.settings.jobs - len(state.in_session))
        if (allowance := budget.allowance(state, attempt, sharers)) is None:
            return
        slots -= 1
        yield SessionStarted(number, allowance)


def is_closing(state: State, running: Collection[object], now: float = 0) -> bool:
    """After a chance to plan and to start work: whether the search has nothing left to do."""
    if not all(isinstance(each, Scoring) and each.purpose in _CLOSING for each in running):
        return False
    if fault(state):
        return True
    if review.under_way(state):
        return bool(_stranded(state))
    if _awaits_requests(state, now) or (state.asked and not state.stopping):
        return False
    sits_out_an_outage = state.waiting and not state.stopping and not _unaffordable(state)
    can_be_judged = any(next_step(state, state.attempts[each]) for each in state.unjudged)
    return not (sits_out_an_outage or can_be_judged)


def may_plan(state: State, running: Collection[object]) -> bool:
    has_room = not (state.waiting or review.under_way(state)) and len(running) < state.settings.jobs
    return has_room and _is_open(state) and not (race(state) or _profile(state))


def may_spawn(state: State, running: Collection[object]) -> bool:
    """It needs no free slot, but must not open the first generation in the policy's place."""
    has_begun = state.generation > 0 and _is_open(state)
    return bool(state.spawns) and (has_begun or may_plan(state, running))


def is_idle(state: State, now: float) -> bool:
    """Whether the driver will do nothing more until it gets a request."""
    has_work = state.pending or state.spawns or any(scorings(state))
    return _awaits_requests(state, now) and not (has_work or state.ending)


def _awaits_requests(state: State, now: float) -> bool:
    if not (spawn.is_manual(state) and _is_open(state)) or state.waiting:
        return False
    return not _end_of_waiting(state, now)


def _end_of_waiting(state: State, now: float) -> str | None:
    """The state's own clock moves only with an event, and a run that waits has none."""
    waited = max(0, now - state.updated_at)
    return budget.out_of_time(state, waited) or budget.search_is_over(state) or spawn.spent(state)


def fault(state: State) -> str | None:
    accounts = state.accounts
    if state.evaluator_error:
        return f"evaluator_error: {state.evaluator_error}"
    verdict = state.seed.verdict
    if verdict and verdict.score is None and not state.manifest.workspace.seed_may_fail:
        reason = verdict.full_reason
        return f"the seed does not score ({verdict.kind}): {reason}"
    # Until some program has scored, nothing shows that the evaluator can score any.
    if not state.leader and (doubter := state.evaluator_doubted_by) and (its := doubter.first):
        return (
            "the evaluator may be broken, since it has scored no program and failed on "
            f"{name_of(doubter.number)}. If it is, mend it and run harness resume --rescore. If "
            "not, have it raise Invalid for such an answer. The cause: "
            f"{its.full_reason}"
        )
    failed = None if state.generation else state.seed.measured.get(("holdout", 0))
    # A better program may keep a limit that the seed breaks, unless the two must be compared.
    if failed and failed.score is None and (state.manifest.evaluator.confirm or not failed.limit):
        return f"the seed fails on the holdout ({failed.kind}): {failed.private_reason}"
    has_credit = any(each not in state.no_credit for each in state.settings.agents)
    if accounts.fatal and not (has_credit and accounts.fatal in state.no_credit.values()):
        return accounts.fatal
    if len(accounts.failures) >= FAILURES_THAT_STOP:
        return f"{FAILURES_THAT_STOP} sessions in a row failed: {accounts.failures[-1]}"
    return review.fault(state)


def ending(state: State, now: float = 0) -> RunEnded:
    if reason := fault(state) or _stranded(state):
        return RunEnded("failed", reason)
    winner = finale(state)[0]
    number = winner.number if winner else None
    if state.stopping:
        return RunEnded("finished", "it was stopped by harness stop", number)
    if state.waiting:
        reason = _unaffordable(state)
    elif spawn.is_manual(state):
        reason = _end_of_waiting(state, now)
    elif state.stopped_by_orchestrator:
        reason = state.stopped_by_orchestrator
    else:
        reasons = [
            budget.spent(state, len(state.attempts), state.generation + 1, agent)
            for agent in state.settings.agents
        ]
        reason = budget.search_is_over(state) or next(filter(None, reasons), None)
    reason = reason or "the policy planned nothing more"
    if winner is None:
        return RunEnded("failed", f"no program has scored, and {reason}")
    return RunEnded("finished", reason, number)


def _next_stage(state: State, attempt: Attempt) -> Scoring | Verdict | None:
    """What to measure, or the verdict that a stage has settled. None while it waits for rivals."""
    sign = state.manifest.objective.sign
    for index, stage in enumerate(state.manifest.evaluator.stages):
        if (verdict := attempt.measured.get(("stage", index))) is None:
            return Scoring(attempt.number, "stage", index)
        if verdict.score is None:
            return replace(verdict, reason=f"at stage {index + 1}: {verdict.reason}", metrics={})
        if attempt.number == SEED:
            continue
        result = f"it scored {verdict.score:.7g} at stage {index + 1}"
        if stage.threshold is not None and sign * verdict.score < sign * stage.threshold:
            reason = f"{result}, and the threshold is {stage.threshold:g}"
            return Verdict("screened_out", reason=reason, notes=verdict.notes)
        if stage.top is not None:
            if (order := _order(state, attempt.assignment.generation, index)) is None:
                return None
            if order.index(attempt.number) >= (places := ceil(round(stage.top * len(order), 9))):
                reason = f"{result}, not among the best {places} of {len(order)}"
                return Verdict("screened_out", reason=reason, notes=verdict.notes)
    return Scoring(attempt.number)


def _order(state: State, generation: int, index: int) -> list[int] | None:
    """Those of a generation that scored at a stage, best first, once no other can reach it."""
    ranks = []
    for rival in state.generations[generation]:
        verdict = rival.measured.get(("stage", index))
        if verdict is None and rival.verdict is None and not _never_starts(state, rival):
            return None
        if verdict and verdict.score is not None:
            ranks.append(state.ranking.rank(rival, verdict.score))
    return [rank[-1] for rank in sorted(ranks)]


def _never_starts(state: State, attempt: Attempt) -> bool:
    is_barred = state.stopping or budget.blocks(state, attempt.assignment)
    return attempt.number in state.waiting and bool(is_barred)


def _first_holdout(state: State) -> list[Scoring]:
    """The seed meets the holdout first, so that an evaluator that is broken there costs nothing."""
    return _before_search(state, "holdout") if "holdout" in state.manifest.evaluator.splits else []


def _profile(state: State) -> list[Scoring]:
    """For the prompts, so before the first is written."""
    agents = (resolve(each, state.manifest) for each in state.settings.agents)
    is_wanted = state.manifest.kind != "puzzle" and any(each.reads_prompts for each in agents)
    return _before_search(state, "profile") if is_wanted else []


def _before_search(state: State, purpose: Purpose) -> list[Scoring]:
    """A measurement of the seed that is made once, before anything is planned."""
    is_due = not state.generation and state.seed.score is not None and not state.stopping
    return [Scoring(SEED, purpose)] if is_due and (purpose, 0) not in state.seed.measured else []


def _is_open(state: State) -> bool:
    """Whether new work may be bought."""
    is_proven = state.seed.verdict and not _first_holdout(state)
    return bool(is_proven) and not (state.stopping or state.rescoring or fault(state))


def _unaffordable(state: State) -> str | None:
    assignment = state.work(min(state.waiting)).assignment
    return budget.blocks(state, assignment) or _stranded(state)


def _stranded(state: State) -> str | None:
    """Set if all that waits is left to agents without credit, since no other could take it."""
    agents = (state.work(each).assignment.agent for each in state.waiting)
    lacks = [state.no_credit.get(each) for each in agents]
    return lacks[0] if lacks and all(lacks) else None
