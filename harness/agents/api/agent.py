"""One session of the `api` agent: ask, apply, and ask once more if the edit does not fit."""

import json
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache

from harness.agents import pricing
from harness.agents.api import reading
from harness.agents.api.dialects import Question, Reply
from harness.agents.api.endpoint import Endpoint, NoReply
from harness.agents.api.patching import Misfit
from harness.agents.api.program import Program
from harness.agents.pricing import Usage
from harness.agents.session import Outcome, Session
from harness.agents.troubles import EMPTY
from harness.errors import Interrupted
from harness.manifest import AgentConfig
from harness.model import Changes, Report, Spend, Verdict, shorten
from harness.search.accounts import CUT_OFF
from harness.search.budget import TOKENS_PER_UNPRICED_DOLLAR

_RECEIPTS = "replies"
_WARMING, _HOTTEST = 0.1, 1.3  # For each generation without gain.
_ECHO_CHARACTERS = 24_000
# Servers refuse a limit above their model's own, so the budget sets one only below this.
_LARGEST_SAFE_LIMIT = 16_000
_SHORTEST_LIMIT = 256
_CHARACTERS_PER_TOKEN = 3


class Api:
    def __init__(self, config: AgentConfig) -> None:
        self.config, self.endpoint = config, _endpoint(config.model_dump_json())

    def check(self) -> str:
        _endpoint.cache_clear()  # The environment may have changed since this process's last run.
        endpoint = _endpoint(self.config.model_dump_json())
        endpoint.check()
        payer = (
            f"paid by the API key in {endpoint.key_name}" if endpoint.key_name else "with no key"
        )
        caveat = pricing.caveat(endpoint.model, self.config, endpoint.url)
        return f"{endpoint.model or 'the model'} at {endpoint.host}, {payer}{caveat}"

    def work(self, session: Session) -> Outcome:
        with open(session.desk.root / _RECEIPTS, "a") as receipts:
            receipts.truncate(1)  # A new file is slow to make, and ext4 flushes an emptied one.
            receipts.write(f"\n{session.ticket}\n")
        return _Talk(self, session, []).outcome()

    def recover(self, session: Session) -> Outcome | None:
        path = session.desk.root / _RECEIPTS
        ticket, *lines = (path.read_text() if path.exists() else "").lstrip("\0\n").split("\n")
        if ticket != session.ticket:
            return None
        saved = []
        for line in lines:
            with suppress(ValueError):  # The driver may have died in mid-write.
                text, stop, usage, reasoned, usd = json.loads(line)
                saved.append(Reply(text, stop, usage and Usage(*usage), reasoned, usd))
        if not saved:
            return Outcome(Report(), "", session.brief.parent, 1e-3, interrupted=True)
        return _Talk(self, session, saved).outcome()


class _Talk:
    def __init__(self, api: Api, session: Session, saved: list[Reply]) -> None:
        self.config, self.endpoint, self.saved = api.config, api.endpoint, saved
        self.session, self.brief = session, session.brief
        self.program = Program(session.desk.frozen.problem, session.desk.rules, self.brief.parent)
        self.turns: list[str] = []
        self.log: list[str] = []
        self.spend, self.started = Spend(), time.monotonic()

    def outcome(self) -> Outcome:
        try:
            return self._converse()
        except NoReply as error:
            return self._end(error.report)
        except TimeoutError:
            return self._end(Report(failure=f"no answer came within {self._patience()[1]}"))
        except Interrupted:
            return replace(self._end(Report()), interrupted=True)

    def _converse(self) -> Outcome:
        is_planner = self.brief.assignment.operator == "planner"
        request, misfit = self.brief.prompt if is_planner else self._first_request(), ""
        has_failed = False
        for _ in range(2):
            limit = self._affordable_tokens(request)
            if misfit and limit == _SHORTEST_LIMIT and not self.saved:
                break
            try:
                reply = self._ask(
                    request, min(filter(None, [limit, self.config.max_tokens]), default=None)
                )
            except NoReply as error:
                if misfit and not error.report.trouble:  # Such as a context that is now full.
                    return self._unchanged(misfit)
                raise
            answer = reading.without_thought(reply.text)
            if is_planner and answer:
                return self._end(Report(answer))
            try:
                return self._best(
                    self.program.candidates(answer, self.config.candidates, reply.is_cut_off)
                )
            except Misfit as error:
                shortfall = _shortfall(reply, answer)
                misfit, has_failed = shortfall or str(error), bool(shortfall)
            if reply.is_cut_off and limit and limit < (self.config.max_tokens or limit + 1):
                return self._unchanged("the answer was cut off at its share of the budget")
            if not answer:
                break
            self.turns.append(shorten(answer, _ECHO_CHARACTERS // (8 if reply.is_cut_off else 1)))
            request = self.brief.skills.render("api-repair", problem=misfit, cut=reply.is_cut_off)
        return self._end(Report(failure=misfit)) if has_failed else self._unchanged(misfit)

    def _first_request(self) -> str:
        wishes = {"edits": self.config.edits, "candidates": self.config.candidates}
        return self.brief.skills.render(
            "api", prompt=self.brief.prompt, **wishes, **self.program.shown()
        )

    def _ask(self, request: str, max_tokens: int | None) -> Reply:
        self.turns.append(request)
        self.log.append(f"## Request\n\n{request.removeprefix(self.brief.prompt.strip()).strip()}")
        config, endpoint, desk = self.config, self.endpoint, self.session.desk
        if self.saved:
            reply = self.saved.pop(0)
        else:
            warmed = config.temperature + _WARMING * self.brief.context.get("stall", 0)
            temperature = round(max(config.temperature, min(warmed, _HOTTEST)), 3)
            question = Question(endpoint.model, self.turns, temperature, max_tokens, config.effort)
            deadline = time.monotonic() + self._patience()[0]
            reply = endpoint.ask(question, deadline, desk.sandbox.stopping)
            with open(desk.root / _RECEIPTS, "a") as receipts:
                receipts.write(f"{json.dumps(reply)}\n")
        # A server that counts nothing must not escape the budget.
        guess = Usage(_tokens(*self.turns), _tokens(reply.text))
        self.spend += self._price(reply.usage or guess, reply.usd)
        self.log.append(f"## Reply ({reply.stop})\n\n{reply.text}")
        return reply

    def _patience(self) -> tuple[float, str]:
        limits = self.session.limits
        left = limits.session_seconds - (time.monotonic() - self.started)
        if limits.idle_seconds and limits.idle_seconds < left:
            return limits.idle_seconds, f"{limits.idle_seconds:g} s (limits.idle_seconds)"
        return left, f"{limits.session_seconds:g} s (limits.session_seconds)"

    def _affordable_tokens(self, request: str) -> int | None:
        """How long an answer the rest of this session's share pays for. None: long enough."""
        allowance = self.brief.allowance
        sent = (self.spend.tokens or 0) + _tokens(request)  # A repair carries the first exchange.
        limits = [float(_LARGEST_SAFE_LIMIT)]
        if allowance.tokens is not None:
            limits.append(allowance.tokens - (self.spend.tokens or 0) - sent)
        if allowance.usd is not None:
            reading_cost, whole_cost = (self._price(Usage(sent, n)).usd for n in (0, 1000))
            if reading_cost is not None and whole_cost and whole_cost > reading_cost:
                left = allowance.usd - (self.spend.usd or 0) - reading_cost
                limits.append(1000 * left / (whole_cost - reading_cost))
            elif whole_cost is None and self.spend.usd is None and allowance.tokens is None:
                used = (self.spend.tokens or 0) + sent
                limits.append(allowance.usd * TOKENS_PER_UNPRICED_DOLLAR - used)
        return max(_SHORTEST_LIMIT, int(min(limits))) if min(limits) < _LARGEST_SAFE_LIMIT else None

    def _price(self, usage: Usage, reported: float | None = None) -> Spend:
        return pricing.price(usage, self.endpoint.model, self.config, self.endpoint.url, reported)

    def _best(self, candidates: list[tuple[str, Changes]]) -> Outcome:
        meter = self.session.meter
        with suppress(Interrupted):  # The reply is paid for, so one candidate stands.
            for _, changes in candidates if len(candidates) > 1 else ():
                meter.measure(changes)
        words, changes = next((each for each in candidates if each[1] == meter.best), candidates[0])
        return self._end(Report(shorten(words, 1200)), changes)

    def _unchanged(self, reason: str) -> Outcome:
        return replace(self._end(Report()), breach=Verdict("unchanged", reason=reason))

    def _end(self, report: Report, changes: Changes | None = None) -> Outcome:
        return Outcome(
            replace(report, spend=self.spend),
            "\n\n".join([*self.log, *filter(None, [report.failure])]),
            self.brief.parent if changes is None else changes,
            time.monotonic() - self.started,
        )


@cache
def _endpoint(config: str) -> Endpoint:
    return Endpoint(AgentConfig.model_validate_json(config))


def _shortfall(reply: Reply, answer: str) -> str | None:
    reasoned = reply.reasoned or bool(reply.text.strip())
    if reply.is_cut_off and reasoned and not answer:
        return "the model's reasoning was cut off at its token limit, so its answer was empty"
    if reply.is_cut_off:
        return CUT_OFF
    return None if answer else f"{EMPTY}{' after its reasoning' * reasoned} ({reply.stop})"


def _tokens(*texts: str) -> int:
    return sum(map(len, texts)) // _CHARACTERS_PER_TOKEN
