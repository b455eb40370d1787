"""One session of the `api` agent: ask, apply, and ask once more if the edit does not fit."""

import json
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache

from harness.agents import pricing
from harness.agents.api import python, reading
from harness.agents.api.dialects import Question, Reply
from harness.agents.api.endpoint import Endpoint, NoReply
from harness.agents.api.patching import Misfit, Patcher
from harness.agents.pricing import Usage
from harness.agents.session import Outcome, Session
from harness.agents.troubles import EMPTY
from harness.errors import Interrupted
from harness.manifest import AgentConfig
from harness.model import Changes, File, Report, Spend, Verdict, overlay, shorten
from harness.search.budget import TOKENS_PER_UNPRICED_DOLLAR

_RECEIPTS = "replies"
_WARMING, _HOTTEST = 0.1, 1.3  # For each generation without gain.
_EDITABLE_CHARACTERS, _PROTECTED_CHARACTERS, _ECHO_CHARACTERS = 400_000, 16_000, 24_000
# Servers refuse a limit above their model's own, so the budget sets one only below this.
_LARGEST_SAFE_LIMIT = 16_000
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
        (session.desk.root / _RECEIPTS).write_text(f"{session.ticket}\n")
        return _Talk(self, session, []).outcome()

    def recover(self, session: Session) -> Outcome | None:
        path = session.desk.root / _RECEIPTS
        ticket, *lines = (path.read_text() if path.exists() else "").split("\n")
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
        self.session, self.brief, self.rules = session, session.brief, session.desk.rules
        self.problem = session.desk.frozen.problem
        self.program = overlay(self.problem.seed, self.brief.parent)
        self.texts = {
            path: file.text.replace("\r\n", "\n")
            for path, file in self.program.items()
            if len(file.content) <= _EDITABLE_CHARACTERS and b"\0" not in file.content
        }
        self.evaluator = self.problem.files[self.problem.manifest.evaluator.file].text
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
        for _ in range(2):
            if (limit := self._affordable_tokens(request)) == 0 and not self.saved:
                return self._unchanged(misfit or "its share of the budget pays for no answer")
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
                return self._best(answer, reply.is_cut_off)
            except Misfit as error:
                misfit = _shortfall(reply, answer) or str(error)
            if reply.is_cut_off and limit and limit < (self.config.max_tokens or limit + 1):
                return self._unchanged("the answer was cut off at its share of the budget")
            if not answer:
                break
            self.turns.append(shorten(answer, _ECHO_CHARACTERS // (8 if reply.is_cut_off else 1)))
            request = self.brief.skills.render("api-repair", problem=misfit, cut=reply.is_cut_off)
        return (
            self._unchanged(misfit)
            if answer and not reply.is_cut_off
            else self._end(Report(failure=misfit))
        )

    def _first_request(self) -> str:
        editable = {path: text for path, text in self.texts.items() if self.rules.is_editable(path)}
        protected = {path: text for path, text in self.texts.items() if path not in editable}
        files = _within(editable, _EDITABLE_CHARACTERS)
        is_visible = self.problem.manifest.evaluator.visible
        return self.brief.skills.render(
            "api",
            prompt=self.brief.prompt,
            evaluator=is_visible and shorten(self.evaluator.strip(), _PROTECTED_CHARACTERS),
            protected=_within(protected, _PROTECTED_CHARACTERS),
            files=files,
            has_regions=any("EVOLVE-BLOCK" in text for text in files.values()),
            edits=self.config.edits,
            candidates=self.config.candidates,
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
        limits = self.problem.manifest.limits
        left = limits.session_seconds - (time.monotonic() - self.started)
        if limits.idle_seconds and limits.idle_seconds < left:
            return limits.idle_seconds, f"{limits.idle_seconds:g} s (limits.idle_seconds)"
        return left, f"{limits.session_seconds:g} s (limits.session_seconds)"

    def _affordable_tokens(self, request: str) -> int | None:
        """How long an answer the rest of this session's share pays for. None: long enough."""
        allowance, sent = self.brief.allowance, _tokens(*self.turns, request)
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
        return max(0, int(min(limits))) if min(limits) < _LARGEST_SAFE_LIMIT else None

    def _price(self, usage: Usage, reported: float | None = None) -> Spend:
        return pricing.price(usage, self.endpoint.model, self.config, self.endpoint.url, reported)

    def _best(self, answer: str, is_cut: bool) -> Outcome:
        several = self.config.candidates > 1
        programs, misfits = [], []
        for words, edits in reading.proposals(answer, self.texts, several, is_cut):
            if not edits and not is_cut and python.is_bare_code(answer):
                words, edits = "", [reading.Edit(None, None, f"{answer}\n")]
            try:
                programs.append((words, self._changes(edits)))
            except Misfit as error:
                misfits.append(error)
        if not programs:
            raise misfits[0]
        words, changes = programs[0]
        if len(programs := programs[: self.config.candidates]) > 1:
            with suppress(Interrupted):  # The reply is paid for, so one candidate stands.
                for _, each in programs:
                    self.session.meter.measure(each)
            best = self.session.meter.best
            words, changes = next((each for each in programs if each[1] == best), programs[0])
        return self._end(Report(shorten(words, 1200)), changes)

    def _changes(self, edits: list[reading.Edit]) -> Changes:
        if not edits:
            raise Misfit("the answer holds no code block and no SEARCH/REPLACE block")
        files = []
        for path, text in Patcher(self.texts, self.rules, self.evaluator).apply(edits).items():
            before = self.program.get(path, File(b""))
            text = text.replace("\n", "\r\n") if b"\r\n" in before.content else text
            files.append((path, File(text.encode(errors="replace"), before.executable)))
        changes = self.rules.apply(self.brief.parent, files)
        if breach := self.rules.violation(changes):
            raise Misfit(breach.reason)
        if changes == self.brief.parent:
            raise Misfit("the edit leaves the program as it was")
        return changes

    def _unchanged(self, reason: str) -> Outcome:
        return replace(self._end(Report()), breach=Verdict("unchanged", reason=reason))

    def _end(self, report: Report, changes: Changes | None = None) -> Outcome:
        return Outcome(
            replace(report, spend=self.spend if self.turns else self._price(Usage())),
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
        return "the model's answer was cut off at its token limit"
    return None if answer else f"{EMPTY}{' after its reasoning' * reasoned} ({reply.stop})"


def _within(texts: dict[str, str], room: int) -> dict[str, str]:
    """As many whole files as fit: those with regions first, then the smallest."""
    chosen = {}
    for path in sorted(
        texts, key=lambda each: ("EVOLVE-BLOCK" not in texts[each], len(texts[each]))
    ):
        if (room := room - len(texts[path])) >= 0:
            chosen[path] = texts[path].rstrip("\n")
    return dict(sorted(chosen.items()))


def _tokens(*texts: str) -> int:
    return sum(map(len, texts)) // _CHARACTERS_PER_TOKEN
