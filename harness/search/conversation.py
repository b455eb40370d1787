"""What a session inherits from those before it: a notebook, and a conversation to go on with."""

from collections.abc import Iterator

from harness.model import Conversation, Spend
from harness.resolved_agent import resolve
from harness.search.budget import TOKENS_PER_UNPRICED_DOLLAR
from harness.search.state import Attempt, State

_CALLS_AFFORDED = 3  # A share must pay for reading a conversation this often without a cache.
_FRUITLESS_TRIES = 8  # After so many outages, the conversation itself may be their cause.


def conversation_for(state: State, attempt: Attempt, share: Spend) -> Conversation | None:
    """The one that its session goes on with. None is a fresh start."""
    assignment = attempt.assignment
    agent = resolve(assignment.agent, state.manifest)
    if not agent.can_continue or assignment.only_answers:
        return None
    tries = attempt.interruptions[-_FRUITLESS_TRIES:]
    if len(tries) == _FRUITLESS_TRIES and not any(each.conversation for each in tries):
        return None
    for conversation in _earlier(state, attempt):
        attempts = [state.attempts[each] for each in conversation.attempts]
        is_true = attempts[-1].assignment.terms[0] == assignment.terms[0]
        is_cheap = conversation.tokens <= _longest(agent.config.conversation_tokens, share)
        is_own = conversation.agent == assignment.agent
        if is_own and is_true and is_cheap and not any(each.is_cheat for each in attempts):
            return conversation
    return None


def _earlier(state: State, attempt: Attempt) -> Iterator[Conversation]:
    """That of its own interrupted session, and then its parent's."""
    own = [each.conversation for each in attempt.interruptions if each.conversation]
    yield from own[-1:]
    parent = state.attempts[attempt.assignment.parent]
    # The tuner holds no conversation, and must not end one by coming between two of its turns.
    while parent.session and resolve(parent.assignment.agent, state.manifest).is_free:
        parent = state.attempts[parent.assignment.parent]
    if parent.session and parent.session.conversation and not attempt.assignment.fresh:
        yield parent.session.conversation


def _longest(limit: int, share: Spend) -> float:
    paid = [share.tokens, share.usd and share.usd * TOKENS_PER_UNPRICED_DOLLAR]
    return min([limit, *(each / _CALLS_AFFORDED for each in paid if each is not None)])


def notebook_for(state: State, attempt: Attempt) -> str:
    """Its blob key: the latest of those that grew from its parent's, within its lineage."""
    assignment = attempt.assignment
    if assignment.only_answers:  # A reviewer hears nothing from a program's authors.
        return ""
    # The attempt before it may have been a try from the same parent, whose notes say what failed.
    before = state.lineages[assignment.lineage].attempts[-2:] if assignment.informed else []
    tries = [each for each in before if each.assignment.parent == assignment.parent]
    authors = (each for each in (state.attempts[assignment.parent], *tries) if not each.is_cheat)
    sessions = [*(each.session for each in authors), *attempt.interruptions]
    return next((each.notebook for each in reversed(sessions) if each and each.notebook), "")
