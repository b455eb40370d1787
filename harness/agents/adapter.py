"""What the adapters of the coding CLIs share: who pays, the command, and the report."""

import math
import os
import re
import shutil
import time
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.agents import pricing
from harness.agents.credentials import Auth, matching, secrets_in
from harness.agents.failures import EMPTY, NOT_UNDERSTOOD, PAST_QUOTA, diagnose, quoted
from harness.agents.login import Login
from harness.agents.pricing import Usage
from harness.agents.process import Command, ProcessAgent
from harness.agents.readers import MALFORMED, tail
from harness.agents.session import Session, SessionPaths
from harness.errors import UserError
from harness.manifest import AgentConfig
from harness.model import Report, Spend
from harness.sandbox import system
from harness.sandbox.spec import ProcessResult

# The model and the variables that lead a CLI to a scripted server.
Trial = tuple[str | None, dict[str, str]]

_NETWORK = """HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY https_proxy http_proxy all_proxy no_proxy
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
    NODE_USE_SYSTEM_CA"""
_NAMES_A_FILE = re.compile(
    r"(FILE|CERTS?|CERT_DIR|CERTIFICATE(_PATH)?|CLIENT_KEY|BUNDLE|CREDENTIALS|SSL_VERIFY)$"
)
_UNKNOWN_RESET_SECONDS = 3600
_announced: dict[str, str] = {}  # The kind of credentials that the user was told of, by agent.


@dataclass
class ParsedOutput:
    """What a CLI's output says so far."""

    answer: str = ""
    error: str | None = None  # The provider's latest, unless the CLI has got past it.
    finished: bool = False
    spend: Spend = Spend()
    status: int | None = None
    retry_at: float | None = None
    is_past_quota: bool = False  # Further calls could be billed on top of the subscription.
    broken_calls: int = 0  # Those that reached the provider, and broke off before their count.
    failed_connections: int = 0  # The CLI does not say whether these reached it.


class CliAgent(ProcessAgent):
    """A subclass names its CLI and credentials, and writes the abstract methods."""

    program: str
    title: str
    install: str
    keys: tuple[str, ...] = ()  # The variables that may hold an API key.
    addresses: tuple[str, ...] = ()  # Those that name a server, which may need no key.
    passed = ""  # Patterns of further variables that it is always given.
    log_in = ""  # The command that makes a login.
    reports_cost = True
    reports_steps = True

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._identity = config.model_dump_json()
        self._session_auth: Auth | None = None
        self._inherited = 0  # The tokens of the conversation that it goes on with.
        self._spend = Spend()  # At the last output that was understood.

    @cached_property
    def variables(self) -> dict[str, str]:
        """The user's, with those that the CLI would take from its own settings."""
        return dict(os.environ)

    @abstractmethod
    def invocation(self, session: Session, auth: Auth) -> Command:
        """Its `argv` lacks the program, and its `env` the credentials."""

    @abstractmethod
    def read(self, output: str, home: Path) -> ParsedOutput:
        """Also called while the CLI runs. `output` is both streams."""

    def recorded(self, home: Path) -> Spend:
        """What the session has spent so far, if the CLI's own files say."""
        return Spend()

    def matching(self, patterns: str) -> dict[str, str]:
        return matching(self.variables, patterns)

    def price(self, usage: Usage, model: str | None, reported: float | None = None) -> Spend:
        return pricing.price(usage, model, self.config, reported=reported)

    def login(self) -> Login | None:
        return None

    @abstractmethod
    def trial(self, url: str) -> Trial | None:
        """For `doctor`. None if this machine's settings would send it to a real provider."""

    def installation(self, program: str) -> list[Path]:
        return system.installation(program)

    def configured_provider(self) -> Auth | None:
        """A cloud, gateway or key helper that the CLI would use even if it had a login."""
        return None

    def key(self) -> Auth | None:
        return self.exported_key(*self.keys)

    def exported_key(self, *names: str) -> Auth | None:
        if not (name := next(filter(self.variables.get, names), None)):
            return None
        key, remedy = self.variables[name], f"Set {name} to a valid key"
        return Auth("key", f"paid by the API key in {name}", remedy, {name: key}, key=key)

    def saved_key(self, key: object) -> Auth | None:
        if not (key and isinstance(key, str)):
            return None
        return Auth("key", "paid by the API key that it has saved", "Give it a valid key", key=key)

    def subscription(self) -> Auth | None:
        if not ((login := self.login()) and login.exists()):
            return None
        remedy = f"Log in again with {self.log_in}"
        return Auth("login", "paid by your subscription login", remedy, login=login)

    def needs_no_key(self) -> bool:
        return bool(self.config.env or any(map(self.variables.get, self.addresses)))

    def auth(self) -> Auth:
        """A configured provider comes first, then a login, then a key, unless `pay` chooses."""
        pay = self.config.pay
        if pay != "login" and (auth := self.configured_provider()):
            return auth
        key = self.key()
        if pay != "key" and (auth := self.subscription()):
            name = next(iter(key.variables), None) if key else None
            unused = f", not by {name} (for that, set the agent's pay: key)" if name else ""
            return replace(auth, description=auth.description + unused)
        if pay != "login" and key:
            return key
        if pay is None and self.needs_no_key():
            words = "with neither a login nor an API key of its own"
            return Auth("other", words, f"Set {self.keys[0]} to a valid key")
        remedies = {"login": self.log_in and f"run {self.log_in}", "key": f"export {self.keys[0]}"}
        remedy = ", or ".join(
            each for kind, each in remedies.items() if each and pay in (kind, None)
        )
        lacks = {"login": "no login", "key": "no API key", None: "no login and no API key"}[pay]
        raise UserError(self.program, f"it has {lacks}", f"To use it, {remedy or 'unset pay'}")

    def locate(self) -> str:
        if (path := shutil.which(self.program)) is None:
            raise UserError(self.program, "it is not on PATH", f"Install it: {self.install}")
        return os.path.abspath(path)

    def check(self) -> str:
        self.locate()
        auth, model = self.auth(), self.config.model
        _announced[self._identity] = auth.kind
        words = f"{self.title}, {auth.description}"
        if auth.kind == "login":
            words += "; budget.usd counts what its tokens would cost by API"
            words += "; past its quota, you pay for extra usage" * self.config.extra_usage
        if model or not self.reports_cost:
            words += pricing.caveat(model, self.config)
        return words

    def command(self, session: Session) -> Command:
        program, auth, config = self.locate(), self.auth(), self.config
        if _announced.get(self._identity) == "login" and auth.kind != "login":
            cause = "its login is gone, and no API key is used unasked"
            raise UserError(self.program, cause, f"Log in again with {self.log_in}")
        self._session_auth, own = auth, self.invocation(session, auth)
        continuation = session.job.continuation
        self._inherited = continuation.conversation.tokens if continuation else 0
        # A key that reached the CLI would silently take the login's place.
        passed = [each for each in config.env if auth.kind != "login" or each not in self.keys]
        env = self.matching(f"{_NETWORK} {self.passed}") | auth.variables | own.env
        files = {
            name: os.path.abspath(os.path.expanduser(value))
            for name, value in env.items()
            if _NAMES_A_FILE.search(name) and os.path.exists(os.path.expanduser(value))
        }
        return replace(
            own,
            argv=[program, *own.argv],
            env=env | system.variables(passed) | files,
            read=[*self.installation(program), *map(Path, files.values()), *config.read_paths],
            files=auth.files | own.files,
            login=auth.login,
            helpers=auth.helpers,
            secrets=(*own.secrets, *auth.secrets, *secrets_in(env), *filter(None, [auth.key])),
        )

    def progress(self, output: str, paths: SessionPaths) -> Report:
        return self._report(self._read(output, paths))

    def report(self, result: ProcessResult, paths: SessionPaths) -> Report:
        parsed = self._read(f"{result.stdout}\n{result.stderr}", paths)
        if not (parsed.finished or parsed.error or result.ended_by):
            words = tail(result.stderr) or f"exit code {result.returncode}"
            parsed.error = f"it ended without a result: {words}"
        is_refused = not parsed.spend.tokens and self._report(parsed).trouble
        if not (parsed.finished or is_refused) and (result.ended_by or parsed.spend.tokens):
            parsed.broken_calls += 1  # One may have been under way.
        report = self._report(parsed)
        if parsed.finished and not (parsed.error or parsed.answer.strip()):
            return replace(report, failure=EMPTY)
        return report

    def _read(self, output: str, paths: SessionPaths) -> ParsedOutput:
        try:
            parsed = self.read(output, paths.home)
            usd, tokens = parsed.spend.usd, parsed.spend.tokens
            # CLIs say $0 for a model whose price they do not know.
            is_known = usd is not None and math.isfinite(usd) and (usd > 0 or self.config.price)
            parsed.spend = Spend(usd if is_known else None, max(0, int(tokens or 0)) or None)
        except MALFORMED as error:
            return ParsedOutput(
                error=f"{NOT_UNDERSTOOD} ({type(error).__name__})", spend=self._spend
            )
        self._spend = parsed.spend
        is_login = self._session_auth and self._session_auth.kind == "login"
        if parsed.is_past_quota and is_login and not self.config.extra_usage:
            parsed.error = PAST_QUOTA
            parsed.status = 429
            parsed.retry_at = parsed.retry_at or time.time() + _UNKNOWN_RESET_SECONDS
        return parsed

    def _report(self, parsed: ParsedOutput) -> Report:
        error = parsed.error and quoted(parsed.error, 800)
        failure = error and f"{self.program}: {error}"
        report = Report(parsed.answer.strip(), failure, parsed.spend, None, parsed.retry_at)
        # A machine that has been offline all along has bought nothing.
        is_online = bool(parsed.spend.tokens or parsed.broken_calls)
        lost = parsed.broken_calls + parsed.failed_connections * is_online
        report = pricing.with_lost_calls(report, lost, self.config, self._inherited)
        remedy = self._session_auth.remedy if self._session_auth else "Check its login or key"
        return diagnose(report, remedy, parsed.status) if failure else report


def flag(name: str, value: object) -> list[str]:
    return [] if value is None else [name, str(value)]


def milliseconds(session: Session) -> str:
    """The session's limit, so that no command of the CLI's times out sooner."""
    return str(int(1000 * session.limits.session_seconds))


def variable(provider: str, ending: str) -> str:
    """A provider's variable by the usual rule, such as OPENAI_API_KEY."""
    return re.sub(r"\W", "_", f"{provider}_{ending}").upper()


def user_folder(name: str, default: str) -> Path:
    return Path(os.getenv(name) or Path.home() / default)
