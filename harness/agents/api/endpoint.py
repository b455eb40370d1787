"""Which server a model is asked at, with which key, and the call itself."""

import json
import os
import re
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from harness.agents.api.dialects import DIALECTS, Dialect, Question, Reply
from harness.agents.failures import diagnose, fatal, quoted
from harness.agents.readers import MALFORMED, Json, json_object
from harness.cancellation import Cancellation
from harness.errors import UserError
from harness.manifest import AgentConfig, Limits
from harness.model import Report

if TYPE_CHECKING:  # It is slow to import, and most commands never need it.
    import httpx2

_CONNECT_SECONDS, _POLL_SECONDS = 30, 0.1
_GATEWAY_TIMEOUTS = (504, 524)  # The model behind the gateway may have gone on, and be paid.
_NEEDS_RESPONSES = re.compile(
    r"/responses|responses api|not a chat model|chatCompletion operation|via the /chat/", re.I
)
_TOO_LARGE = re.compile(r"request too large|context[ _](length|window|size)", re.I)
_LIMIT_NAME = re.compile(r"max_?(completion|output|new)?_?tokens", re.I)
_LOWEST_MODEL_LIMIT = 1000


@dataclass
class NoReply(Exception):
    report: Report  # With no failure if the run is being interrupted.
    may_be_billed: bool = False


class Endpoint:
    """A model at a server. It learns from refusals which fields and lengths the server accepts."""

    def __init__(self, config: AgentConfig) -> None:
        self.dialect, self.model = _dialect_and_model(config)
        dialect = self.dialect
        self.url = (config.base_url or os.getenv(dialect.url_variable) or dialect.url).rstrip("/")
        # A manifest that names a server gets only the key that it names too.
        self.key_names = config.env or (() if config.base_url else dialect.keys)
        self.key_name = next((each for each in self.key_names if os.getenv(each)), None)
        self._key = os.environ[self.key_name].strip() if self.key_name else None
        self._refused: set[str] = set()
        self._has_answered = False
        self._model_limit: int | None = None  # The longest answer that the server lets us ask for.
        self.markup: float | None = None  # The most that it has charged, over what we expected.

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def check(self) -> None:
        import httpx2

        is_own = self.url != self.dialect.url
        try:
            address = httpx2.URL(self.url)
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise UserError(self.url, "it is no web address", "Write it as http://HOST:PORT/v1")
        if not self.model and not (is_own and self.dialect is DIALECTS["openai"]):
            raise UserError("--agent api", "the model is missing", "Write it as api:MODEL")
        if not self._key and not is_own:
            name = (self.key_names or self.dialect.keys)[0]
            raise UserError(f"--agent api:{self.model}", f"{name} is not set", "Export it")
        if self._key and not (self._key.isascii() and self._key.isprintable()):
            raise UserError(
                f"${self.key_name}", "it holds characters that no key has", "Correct it"
            )

    def limit(self, wanted: int) -> int:
        return min(wanted, self._model_limit or wanted)

    def ask(self, question: Question, timeouts: "Timeouts") -> Reply:
        """Raises NoReply. Only a request that was refused, and so is free, is sent again."""
        asked = question.max_tokens
        while True:
            dialect = self.dialect
            path, fields = dialect.request(question)
            call = self._post(path, body := self._acceptable(dialect, fields), timeouts)
            assert call.response
            if call.response.is_success:
                if question.max_tokens != asked and len(question.turns) == 1:
                    self._model_limit = question.max_tokens
                return self._reply(dialect, call)
            status, words = call.response.status_code, "".join(call.data)
            is_about_size = _TOO_LARGE.search(words) or _LIMIT_NAME.search(words)
            half = (question.max_tokens or 0) // 2
            is_chat = dialect is DIALECTS["openai"]
            if status in (400, 404) and is_chat and _NEEDS_RESPONSES.search(words):
                self.dialect = DIALECTS["responses"]
            elif status in (400, 422) and (named := _refused_fields(dialect, body, words)):
                self._refused |= named
            elif 400 <= status < 500 and is_about_size and half >= _LOWEST_MODEL_LIMIT:
                question = question._replace(max_tokens=half)
            else:
                raise self._refusal(call)

    def error_in(self, reply: Reply) -> Report:
        """For an error that came after the server had accepted the request."""
        words = quoted(str(reply.error))
        report = diagnose(Report(failure=f"{self.host} broke off: {words}"), self._key_remedy())
        return replace(report, trouble=report.trouble or "outage")

    def _acceptable(self, dialect: Dialect, fields: Json) -> Json:
        renamed = {
            dialect.optional.get(name, name) if name in self._refused else name: value
            for name, value in fields.items()
            if name != "stream_options" or "stream" not in self._refused
        }
        return {name: value for name, value in renamed.items() if name and value is not None}

    def _post(self, path: str, body: Json, timeouts: "Timeouts") -> "_Call":
        import httpx2

        if timeouts.cancellation.is_cancelled:
            raise NoReply(Report())
        headers = self.dialect.headers(self._key) | {"content-type": "application/json"}
        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        call = _Call(
            _client().build_request(
                "POST", self.url + path, content=json.dumps(body), headers=headers, timeout=timeout
            )
        )
        call.start()
        try:
            timeouts.wait_for(call)
        finally:
            call.is_abandoned = True
        if call.response:
            self._has_answered = True
            return call
        report = Report(failure=f"no answer from {self.host}: {call.error!r}", trouble="outage")
        is_unreachable = isinstance(call.error, httpx2.ConnectError | httpx2.ProxyError)
        if is_unreachable and not self._has_answered:
            report = fatal(report, "Start the server or correct its address")
        raise NoReply(report, not (is_unreachable or isinstance(call.error, httpx2.ConnectTimeout)))

    def _reply(self, dialect: Dialect, call: "_Call") -> Reply:
        try:
            reply = dialect.reply(list(filter(None, map(json_object, call.data))))
        except MALFORMED:
            reply = Reply("", None, None)
        has_ended = not call.is_stream or "[DONE]" in call.data or (reply.stop and reply.usage)
        is_whole = bool(has_ended and not call.error)
        if reply.error or reply.stop or (is_whole and (reply.text or reply.usage)):
            return reply._replace(is_whole=is_whole)
        if is_whole:  # It is no model's answer, but such as a web page.
            raise self._refusal(call)
        failure = f"the connection to {self.host} ended in mid-answer"
        raise NoReply(Report(failure=failure, trouble="outage"), may_be_billed=True)

    def _refusal(self, call: "_Call") -> NoReply:
        assert call.response
        status = call.response.status_code
        words = quoted(" ".join(call.data))
        report = Report(failure=f"{self.host} answered {status}: {words}")
        with suppress(KeyError, ValueError):
            wait = int(call.response.headers["retry-after"])
            report = replace(report, retry_at=time.time() + wait)
        if status in (413, 429) and _TOO_LARGE.search(words):  # No wait makes room for it.
            return NoReply(fatal(report, "Raise the account's limit or choose another model"))
        # Gateways pass errors on in the body of a success.
        report = diagnose(report, self._key_remedy(), None if status < 300 else status)
        return NoReply(report, status in _GATEWAY_TIMEOUTS)

    def _key_remedy(self) -> str:
        return f"Set {(self.key_name or (*self.key_names, 'a variable in env')[0])} to a valid key"


@dataclass
class Timeouts:
    """How long a session may yet wait for its model."""

    limits: Limits
    cancellation: Cancellation
    waited: float = 0.0

    def wait_for(self, call: "_Call") -> None:
        limits, silent, heard = self.limits, 0.0, 0
        # Counting polls leaves out the time in which Ctrl-Z held this process still.
        while not call.ended.wait(_POLL_SECONDS):
            self.waited += _POLL_SECONDS
            silent, heard = (silent + _POLL_SECONDS) * (heard == call.heard), call.heard
            if self.cancellation.is_cancelled:
                raise NoReply(Report(), may_be_billed=True)
            for name, seconds in (("idle_seconds", silent), ("session_seconds", self.waited)):
                if (limit := getattr(limits, name)) and seconds > limit:
                    failure = f"no answer came within {limit:g} s (limits.{name})"
                    raise NoReply(Report(failure=failure), may_be_billed=True)


class _Call(threading.Thread):
    """One request. A blocked read can notice neither Ctrl-C nor a deadline, hence the thread."""

    def __init__(self, request: "httpx2.Request") -> None:
        super().__init__(daemon=True)
        self.request, self.ended, self.is_abandoned = request, threading.Event(), False
        self.response: httpx2.Response | None = None
        self.error: Exception | None = None
        self.is_stream = False
        self.data: list[str] = []  # A stream's events, or else the one body.

    @property
    def heard(self) -> int:
        return self.response.num_bytes_downloaded if self.response else 0

    def run(self) -> None:
        import httpx2

        try:
            with closing(_client().send(self.request, stream=True)) as response:
                self.response = response
                self.is_stream = "text/event-stream" in response.headers.get("content-type", "")
                if self.is_stream and response.is_success:
                    events = httpx2.EventSource(response, max_event_size=None)
                    for event in takewhile(lambda _: not self.is_abandoned, events):
                        self.data.append(event.data)
                else:
                    self.data.append(response.read().decode(errors="replace"))
        except Exception as error:
            self.error = error
        self.ended.set()


def _refused_fields(dialect: Dialect, body: Json, words: str) -> set[str]:
    """A server that names max_tokens may be refusing only its value."""
    named = {each for each in dialect.optional if each in body and re.search(rf"\b{each}\b", words)}
    is_unknown = re.search("unsupported|unrecognized|not supported", words, re.I)
    return {each for each in named if is_unknown or not dialect.optional[each]}


def _dialect_and_model(config: AgentConfig) -> tuple[Dialect, str | None]:
    model = config.model or ""
    prefix, _, rest = model.partition(":")
    if prefix in DIALECTS:
        return DIALECTS[prefix], rest or None
    if not (config.base_url or os.getenv("OPENAI_BASE_URL")):
        prefix, _, rest = model.partition("/")
        if prefix in DIALECTS:
            return DIALECTS[prefix], rest or None
        for start, name in (("claude", "anthropic"), ("gemini", "gemini")):
            if model.startswith(start):
                return DIALECTS[name], model
    return DIALECTS["openai"], model or None


@cache
def _client() -> "httpx2.Client":
    """One pool, so that calls reuse their connections."""
    import httpx2

    return httpx2.Client(limits=httpx2.Limits(max_connections=None, keepalive_expiry=60))
