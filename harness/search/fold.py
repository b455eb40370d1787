"""How each event changes the state. In place, and at a cost that does not grow with the run."""

from collections.abc import Callable
from dataclasses import replace
from statistics import mean
from typing import Literal, assert_never

from harness import events
from harness.model import SEED, Purpose, SessionResult, Verdict
from harness.search.ensemble import ADD_CREDIT
from harness.search.state import Attempt, Lineage, Ranking, State, duplicate_of, respelling_of


def apply(state: State, event: events.Event, at: float) -> None:
    if not isinstance(event, events.Steered):  # It may come days after a driver died.
        if not (state.ending or isinstance(event, events.RunStarted)):
            state.elapsed += at - state.updated_at
        state.created_at, state.updated_at = state.created_at or at, at
    match event:
        case events.RunStarted():
            _start(state, event)
        case events.Planned():
            _plan(state, event)
            _answer_spawns(state, event, at)
        case events.Asked(session):
            state.asked = state.orchestrations[session.attempt] = Attempt(session)
            state.waiting.add(session.attempt)
        case events.Orchestrated():
            _orchestrate(state, event)
        case events.Reassigned(agents):
            for number, agent in agents.items():
                state.work(number).assignment = replace(state.work(number).assignment, agent=agent)
        case events.SessionStarted(number, allowance):
            state.waiting.remove(number)
            state.in_session[number], state.work(number).started_at = allowance, at
        case events.SessionInterrupted(number, result):
            _leave_session(state, number, result, at, is_cut_short=True).interruptions += (result,)
            state.waiting.add(number)
        case events.SessionEnded(number, result):
            _leave_session(state, number, result, at).session = result
            if number in state.attempts:
                state.unjudged.add(number)
                _time(state, state.attempts[number], result.seconds)
                _claim(state, state.attempts[number], result)
            elif number in state.reviews:
                _review(state, state.reviews[number], result)
        case events.SessionsReread(results):
            _reread(state, results)
        case events.AttemptJudged(number, verdict, commit, idea):
            state.attempts[number].commit_idea = idea
            _judge(state, state.attempts[number], verdict, commit)
        case events.Measured(number, purpose, round, verdict):
            _measure(state, state.attempts[number], purpose, round, verdict)
        case events.Withheld(number, verdict):
            _withhold(state, state.attempts[number], verdict)
        case events.Steered():
            _steer(state, event)
        case events.RunEnded():
            state.ending = event
        case _:
            assert_never(event)


def _start(state: State, event: events.RunStarted) -> None:
    is_first = not hasattr(state, "ranking")
    state.started, state.settings, state.manifest = event, event.settings, event.settings.manifest
    state.seed.ended_at = state.created_at
    if state.ending and state.ending.state == "finished":
        state.stopped_by_orchestrator = None
    state.ending = state.stopping = state.evaluator_error = state.evaluator_doubted_by = None
    state.accounts.writers = event.settings.agents
    state.was_unconfined |= not event.settings.sandbox
    state.accounts.forgive()
    state.failed_reviews.clear()
    state.no_credit.clear()
    if event.rescore:
        _void_scores(state)
    if is_first or event.rescore:
        state.ranking = Ranking(state.manifest.objective)
    # A seed that may fail is left alone once attempts build on its commit.
    is_built_on = state.manifest.workspace.seed_may_fail and len(state.attempts) > 1
    is_due = state.seed.score is None and not is_built_on
    for number in state.misjudged | ({SEED} if is_due else set()):
        _reopen(state, state.attempts[number])
    state.misjudged.clear()
    for attempt in state.attempts.values():
        if attempt.withheld and attempt.withheld.kind == "unreviewed":  # There may be money now.
            _release(state, attempt)


def _void_scores(state: State) -> None:
    state.is_noisy = False
    state.spare_verdicts.clear()
    state.likenesses.clear()
    for lineage in state.lineages.values():
        lineage.best = None
        _revive(state, lineage)  # It was pruned for scores that no longer count.
    for attempt in state.attempts.values():
        if attempt.has_program:
            _reopen(state, attempt)
            attempt.commit = attempt.review = attempt.withheld = None
            state.rescoring.add(attempt.number)


def _plan(state: State, event: events.Planned) -> None:
    state.strategy_uses.update(dict.fromkeys(event.new_strategies, 0))
    for name, reason in event.pruned.items():
        _retire(state, name, "pruned", reason)
    if event.planner:
        session = replace(event.planner, operator="orchestrator")
        state.orchestrations[session.attempt] = Attempt(session)
        state.waiting.add(event.planner.attempt)
    if event.review:
        state.reviews[event.review.attempt] = Attempt(event.review)
        state.waiting.add(event.review.attempt)
    for assignment in event.assignments:
        attempt = state.attempts[assignment.attempt] = Attempt(assignment)
        if (name := assignment.lineage) not in state.lineages:
            state.alive[name] = state.lineages[name] = Lineage(name, assignment.strategy)
            if assignment.strategy:
                state.strategy_uses[assignment.strategy] += 1
        state.lineages[name].attempts.append(attempt)
        state.lineages[name].revived = False
        state.generations[assignment.generation].append(attempt)
        for parent in assignment.parents:
            state.attempts[parent].children += 1
            attempt.revoked = attempt.revoked or state.attempts[parent].revoked
        state.waiting.add(attempt.number)
        state.generation = max(state.generation, assignment.generation)
    if event.assignments and state.overlaps:
        state.overlapping_generation = state.generation


def _answer_spawns(state: State, event: events.Planned, at: float) -> None:
    granted = {each.request: each.attempt for each in event.assignments if each.request}
    for request in (*granted, *event.refused):
        del state.spawns[request]
    state.spawned.update(granted)
    state.spawned.update(event.refused)
    # In the same event as their plan, so that no crash leaves one waiting for an agent.
    for number, result in event.submitted.items():
        apply(state, events.SessionEnded(number, result), at)


def _orchestrate(state: State, event: events.Orchestrated) -> None:
    state.asked, state.decisions[event.session] = None, event
    for decision in event.decisions:
        why = f": {decision.reason}" * bool(decision.reason)
        match decision.action:
            case "prune":
                _retire(state, decision.subject, "pruned", f"the orchestrator pruned it{why}")
            case "revive":
                _revive(state, state.lineages[decision.subject])
                state.lineages[decision.subject].revived = True
            case "stop":
                state.stopped_by_orchestrator = f"the orchestrator stopped it{why}"


def _leave_session(
    state: State, number: int, result: SessionResult, at: float, is_cut_short: bool = False
) -> Attempt:
    attempt = state.work(number)
    attempt.ended_at = at
    state.in_session.pop(number, None)
    state.waiting.discard(number)
    decides = number in state.orchestrations
    state.accounts.add(attempt.assignment.agent, result, at, is_cut_short, decides)
    if result.report.trouble == "fatal" and ADD_CREDIT in (failure := result.report.failure or ""):
        state.no_credit[attempt.assignment.agent] = failure
    return attempt


def _time(state: State, attempt: Attempt, seconds: float) -> None:
    attempt.ended_in = state.generation * state.overlaps
    if seconds and attempt.assignment.kind != "tune":
        state.timed_sessions += 1
        state.mean_session_seconds += (seconds - state.mean_session_seconds) / state.timed_sessions


def _claim(state: State, attempt: Attempt, result: SessionResult) -> None:
    """Of equal programs the lowest number is the original, whichever session ends first."""
    if result.verdict:
        return
    twin = state.attempts[state.originals.setdefault(result.fingerprint, attempt.number)]
    if twin.number > attempt.number and not (twin.children or state.manifest.objective.record):
        state.originals[result.fingerprint] = attempt.number
        _give_way(state, twin, attempt, duplicate_of)


def _compare(state: State, attempt: Attempt) -> None:
    """The same for programs that respell each other, once their results are seen to agree."""
    if (likeness := attempt.likeness) is None:
        return
    twin = state.attempts[state.likenesses.setdefault(likeness, attempt.number)]
    if twin.likeness != likeness or (twin.number > attempt.number and not twin.children):
        state.likenesses[likeness] = attempt.number
        _give_way(state, twin, attempt, respelling_of, again=twin.likeness == likeness)
    elif twin is not attempt and not attempt.children:
        _settle(state, attempt, respelling_of(twin.number))


def _give_way(
    state: State,
    twin: Attempt,
    original: Attempt,
    verdict_of: Callable[[int], Verdict],
    again: bool = True,
) -> None:
    """The twin's duplicates now name the original, and with `again` it is judged anew, for free."""
    if again:
        if twin.first and twin.session and twin.first.kind != "evaluator_error":
            state.spare_verdicts[state.spare_key(twin)] = twin.first
        _reopen(state, twin)
    for number in range(twin.number + 1, len(state.attempts)):
        if state.attempts[number].verdict == verdict_of(twin.number):
            _settle(state, state.attempts[number], verdict_of(original.number))


def _reread(state: State, results: dict[int, SessionResult]) -> None:
    state.originals = {"": SEED}
    for number, attempt in state.attempts.items():
        attempt.session = results.get(number, attempt.session)
        if attempt.session and not attempt.session.verdict:
            state.originals.setdefault(attempt.session.fingerprint, number)


def _reopen(state: State, attempt: Attempt) -> None:
    _rank(state, attempt, None)
    attempt.first = attempt.verdict = None
    attempt.measured.clear()
    state.unjudged.add(attempt.number)
    state.unlearned.add(attempt.number)


def _judge(state: State, attempt: Attempt, verdict: Verdict, commit: str | None) -> None:
    attempt.first, attempt.commit, attempt.elapsed = verdict, commit, state.elapsed
    attempt.answer = verdict.answer or attempt.answer
    state.unjudged.remove(attempt.number)
    state.rescoring.discard(attempt.number)
    _settle(state, attempt, verdict)
    _compare(state, attempt)
    if attempt.assignment.kind == "tune":
        parent = state.attempts[attempt.assignment.parent]
        has_gained = attempt.rank and parent.rank and attempt.rank[0] < parent.rank[0]
        state.fruitless_tunings = 0 if has_gained else state.fruitless_tunings + 1
    if verdict.kind == "evaluator_error":
        state.evaluator_error = verdict.reason
        state.misjudged.add(attempt.number)
    if verdict.may_be_evaluators:
        state.evaluator_doubted_by = attempt
    if verdict.kind == "disqualified":
        reason = f"attempt {attempt.number}: {verdict.reason}"
        _retire(state, attempt.assignment.lineage, "disqualified", reason)


def _measure(
    state: State, attempt: Attempt, purpose: Purpose, round: int, verdict: Verdict
) -> None:
    if verdict.kind == "evaluator_error":
        state.evaluator_error = verdict.reason
        return
    attempt.measured[purpose, round] = verdict
    if purpose in ("stage", "holdout", "profile") or attempt.score is None:
        return
    state.is_noisy = state.is_noisy or attempt.is_noisy
    if verdict.score is None and attempt.number != SEED:
        reason = f"when measured again: {verdict.reason}"
        _settle(state, attempt, replace(verdict, reason=reason))
    elif purpose == "race":
        _rank_by_race(state, attempt)


def _rank_by_race(state: State, attempt: Attempt) -> None:
    if attempt.rank and attempt.is_noisy and attempt.has_raced:
        _rank(state, attempt, mean(attempt.scores("first", "race")))


def _review(state: State, review: Attempt, result: SessionResult) -> None:
    attempt, verdict = state.attempts[review.assignment.parent], result.verdict
    if verdict and verdict.kind == "invalid":
        state.failed_reviews.append(review)
    elif not verdict or verdict.kind == "rejected":
        state.failed_reviews.clear()
        attempt.review = result
        if verdict and not attempt.is_overruled:
            _withhold(state, attempt, verdict)


def _withhold(state: State, attempt: Attempt, verdict: Verdict) -> None:
    if attempt.score is not None:
        attempt.withheld = verdict
        _settle(state, attempt, verdict)
        _revive_the_best(state)


def _release(state: State, attempt: Attempt) -> None:
    attempt.withheld = None
    if attempt.first:
        _settle(state, attempt, attempt.first)
    _rank_by_race(state, attempt)
    _revive_the_best(state)


def _overrule(state: State, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        if state.is_doubted(attempt):
            attempt.is_overruled = True
            state.failed_reviews.clear()
            _release(state, attempt)
            if state.ending and state.leader is attempt:
                state.ending = replace(state.ending, winner=attempt.number)


def _settle(state: State, attempt: Attempt, verdict: Verdict) -> None:
    verdict = attempt.withheld or verdict
    attempt.verdict = Verdict("revoked", reason=attempt.revoked) if attempt.revoked else verdict
    _rank(state, attempt, attempt.verdict.score)
    state.unlearned.add(attempt.number)


def _steer(state: State, event: events.Steered) -> None:
    state.steering.append(event)
    match event.action:
        case "stop" | "halt":
            state.stopping = event.action
        case "prune":
            _retire(state, event.subject, "pruned", event.text)
            state.lineages[event.subject].dismissed = True
        case "revive" if event.subject not in state.lineages:
            _overrule(state, [state.attempts[int(event.subject)]])
        case "revive":
            _overrule(state, state.lineages[event.subject].attempts)
            state.lineages[event.subject].dismissed = False
            _revive(state, state.lineages[event.subject])
            state.lineages[event.subject].revived = True
        case "revoke":
            _revoke(state, int(event.subject), event.text)
        case "spawn":
            assert event.spawn
            state.spawns[event.request] = event.spawn
        case "say":
            state.said[event.request] = event.text
        case "withdraw":
            state.said.pop(int(event.subject), None)
        case _:
            assert_never(event.action)


def _revoke(state: State, number: int, reason: str) -> None:
    family = {number}
    for attempt in state.attempts.values():
        if attempt.number == number or family.intersection(attempt.assignment.parents):
            family.add(attempt.number)
            descent = f"it descends from attempt {number}: " * (attempt.number != number)
            attempt.revoked = attempt.revoked or descent + reason
            if attempt.verdict:
                _settle(state, attempt, attempt.verdict)
    _revive_the_best(state)


def _revive_the_best(state: State) -> None:
    if state.best and state.best is not state.seed:  # It may have lost to the cheat.
        _revive(state, state.lineages[state.best.assignment.lineage])


def _revive(state: State, lineage: Lineage) -> None:
    if lineage.state == "pruned" and not (lineage.dismissed and state.started.keeps_pruned):
        lineage.dismissed = False
        lineage.state, lineage.reason, state.alive[lineage.name] = "alive", None, lineage


def _retire(state: State, name: str, fate: Literal["pruned", "disqualified"], reason: str) -> None:
    lineage = state.lineages[name]
    if lineage.state != "disqualified":
        lineage.state, lineage.reason, lineage.revived = fate, reason, False
    state.alive.pop(name, None)


def _rank(state: State, attempt: Attempt, score: float | None) -> None:
    state.ranking.place(attempt, score)
    if lineage := state.lineages.get(attempt.assignment.lineage):
        rivals = lineage.attempts if lineage.best is attempt else [lineage.best, attempt]
        ranks = [each.rank for each in rivals if each and each.rank]
        lineage.best = state.attempts[min(ranks)[-1]] if ranks else None
