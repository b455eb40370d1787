"""Which server a model is asked at, with which key, and the call itself."""

import json
import os
import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from harness.agents.api.dialects import DIALECTS, Dialect, Json, Question, Reply
from harness.agents.troubles import diagnose, fatal
from harness.errors import Interrupted, UserError
from harness.manifest import AgentConfig
from harness.model import Report, shorten

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS, _POLL_SECONDS = 30, 0.1


@dataclass
class NoReply(Exception):
    report: Report


class Endpoint:
    """One for all of an agent's sessions, since it learns which fields its model refuses."""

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
        if not self.model and not (is_own and self.dialect.name == "openai"):
            raise UserError("--agent api", "the model is missing", "Write it as api:MODEL")
        if not self._key and not is_own:
            name = (self.key_names or self.dialect.keys)[0]
            raise UserError(f"--agent api:{self.model}", f"{name} is not set", "Export it")
        if self._key and not (self._key.isascii() and self._key.isprintable()):
            raise UserError(
                f"${self.key_name}", "it holds characters that no key has", "Correct it"
            )

    def ask(self, question: Question, deadline: float, stopping: threading.Event) -> Reply:
        """Raises NoReply, TimeoutError or Interrupted."""
        path, fields = self.dialect.request(question)
        while True:
            body = self._acceptable(fields)
            response = self._post(path, body, deadline, stopping)
            self._has_answered = True
            if response.is_success:
                with suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError):
                    return self.dialect.reply(response.json())
            named = {
                each for each in self.dialect.optional if each in body and each in response.text
            }
            if response.status_code not in (400, 422) or not named:
                raise NoReply(self._refusal(response))
            self._refused |= named

    def _acceptable(self, fields: Json) -> Json:
        renamed = {
            self.dialect.optional[name] if name in self._refused else name: value
            for name, value in fields.items()
        }
        return {name: value for name, value in renamed.items() if name and value is not None}

    def _post(
        self, path: str, body: Json, deadline: float, stopping: threading.Event
    ) -> "httpx2.Response":
        import httpx2

        results: queue.SimpleQueue[httpx2.Response | Exception] = queue.SimpleQueue()
        headers = self.dialect.headers(self._key) | {"content-type": "application/json"}
        timeout = httpx2.Timeout(max(0, deadline - time.monotonic()) + 1, connect=_CONNECT_SECONDS)

        def send() -> None:
            try:
                url, content = self.url + path, json.dumps(body)
                results.put(_client().post(url, content=content, headers=headers, timeout=timeout))
            except Exception as error:
                results.put(error)

        if stopping.is_set():
            raise Interrupted
        # In a thread, since a blocked read can notice neither Ctrl-C nor the deadline.
        threading.Thread(target=send, daemon=True).start()
        while True:
            with suppress(queue.Empty):
                result = results.get(timeout=_POLL_SECONDS)
                break
            if stopping.is_set():
                raise Interrupted
            if time.monotonic() > deadline:
                raise TimeoutError
        if not isinstance(result, Exception):
            return result
        report = Report(failure=f"no answer from {self.host}: {result!r}", trouble="outage")
        if isinstance(result, httpx2.ConnectError | httpx2.ProxyError) and not self._has_answered:
            report = fatal(report, "Start the server or correct its address")
        raise NoReply(report)

    def _refusal(self, response: "httpx2.Response") -> Report:
        words = shorten(" ".join(response.text.split()), 600)
        report = Report(failure=f"{self.host} answered {response.status_code}: {words}")
        with suppress(KeyError, ValueError):
            report = replace(report, retry_at=time.time() + int(response.headers["retry-after"]))
        remedy = (
            f"Set {(self.key_name or (*self.key_names, 'a variable in env')[0])} to a valid key"
        )
        if response.is_success:  # Gateways pass errors on in the body.
            return diagnose(report, remedy)
        return diagnose(report, remedy, response.status_code)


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
    import httpx2

    return httpx2.Client(limits=httpx2.Limits(max_connections=None, keepalive_expiry=60))
