"""What the adapters of installed coding CLIs share: who pays, and what their output means."""

import math
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from harness.agents import pricing
from harness.agents.command import Command, Places
from harness.agents.logins import Login
from harness.agents.output import tail
from harness.agents.session import Session
from harness.agents.troubles import EMPTY, diagnose
from harness.errors import UserError
from harness.manifest import AgentConfig
from harness.model import Report, Spend, shorten
from harness.sandbox import system
from harness.sandbox.launch import Exit

_NETWORK = """HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY https_proxy http_proxy all_proxy no_proxy
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE"""
_announced: dict[str, str] = {}  # The kind of payer that the user was told of, by agent.


@dataclass
class Reading:
    """What a CLI's output says so far."""

    answer: str = ""
    error: str | None = None  # The provider's latest, unless the CLI has got past it.
    finished: bool = False
    spend: Spend = Spend()
    status: int | None = None
    retry_at: float | None = None


class Payer(NamedTuple):
    kind: str  # "login", "key" or "other".
    words: str
    variables: dict[str, str]
    login: Login | None = None

    def key_as(self, name: str) -> dict[str, str]:
        return dict(zip([name], self.variables.values()))


class Installed:
    """A subclass names its CLI and credentials, and writes `invocation` and `read`."""

    program: str
    title: str
    install: str
    keys: tuple[str, ...] = ()  # The variables that may hold an API key.
    addresses: tuple[str, ...] = ()  # Those that name a server, which may need no key.
    log_in = ""  # The command that makes a login.
    reports_cost = True

    def __init__(self, config: AgentConfig) -> None:
        self.config, self._identity = config, config.model_dump_json()

    def invocation(self, session: Session, places: Places, payer: Payer) -> Command:
        """Its `argv` lacks the program, and its `env` the credentials."""
        raise NotImplementedError

    def read(self, output: str, places: Places) -> Reading:
        """Also called while the CLI runs. `output` is both streams."""
        raise NotImplementedError

    def login(self) -> Login | None:
        return None

    def stored_key(self) -> str | None:
        """An API key that the CLI itself has saved."""
        return None

    def needs_no_key(self) -> bool:
        return bool(self.config.env or system.variables(self.addresses))

    def payer(self) -> Payer:
        pay, login = self.config.pay, self.login()
        name = next((each for each in self.keys if os.getenv(each)), None)
        if pay != "key" and login and login.exists():
            unused = f", not by {name} (for that, set the agent's pay: key)" if name else ""
            return Payer("login", f"paid by your subscription login{unused}", {}, login)
        if pay != "login" and name:
            return Payer("key", f"paid by the API key in {name}", system.variables([name]))
        if pay != "login" and (key := self.stored_key()):
            return Payer("key", "paid by the API key that it has saved", {self.keys[0]: key})
        if pay is None and self.needs_no_key():
            return Payer("other", "with neither a login nor an API key of its own", {})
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
        payer, model = self.payer(), self.config.model
        _announced[self._identity] = payer.kind
        words = f"{self.title}, {payer.words}"
        if payer.kind == "login":
            words += "; budget.usd counts what its tokens would cost by API"
        return (
            words + pricing.caveat(model, self.config) if model or not self.reports_cost else words
        )

    def command(self, session: Session, places: Places) -> Command:
        program, payer, config = self.locate(), self.payer(), self.config
        if _announced.get(self._identity) == "login" != payer.kind:
            cause = "its login is gone, and no API key is used unasked"
            raise UserError(self.program, cause, f"Log in again with {self.log_in}")
        own = self.invocation(session, places, payer)
        network = system.variables(_NETWORK.split())
        certificates = [Path(each) for name, each in network.items() if "PROXY" not in name.upper()]
        # A key that reached the CLI would silently take the login's place.
        passed = [each for each in config.env if payer.kind != "login" or each not in self.keys]
        return replace(
            own,
            argv=[program, *own.argv],
            env=network | payer.variables | own.env | system.variables(passed),
            read=[*system.installation(program), *certificates, *config.read_paths],
            login=payer.login,
            secrets=(*own.secrets, *payer.variables.values()),
            progress=lambda output: self._report(self._read(output, places)),
        )

    def report(self, ended: Exit, places: Places) -> Report:
        reading = self._read(f"{ended.stdout}\n{ended.stderr}", places)
        if not (reading.finished or reading.error or ended.ended_by):
            words = tail(ended.stderr) or f"exit code {ended.returncode}"
            reading.error = f"it ended without a result: {words}"
        report = self._report(reading)
        if reading.finished and not (reading.error or reading.answer.strip()):
            return replace(report, failure=EMPTY)
        return report

    def _read(self, output: str, places: Places) -> Reading:
        try:
            reading = self.read(output, places)
            usd, tokens = reading.spend.usd, reading.spend.tokens
            # CLIs say $0 for a model whose price they do not know.
            is_known = usd is not None and math.isfinite(usd) and (usd > 0 or self.config.price)
            reading.spend = Spend(usd if is_known else None, max(0, int(tokens or 0)) or None)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            return Reading(error=f"its output was not understood ({type(error).__name__})")
        return reading

    def _report(self, reading: Reading) -> Report:
        error = reading.error and shorten(" ".join(reading.error.split()), 800)
        failure = error and f"{self.program}: {error}"
        report = Report(reading.answer.strip(), failure, reading.spend, None, reading.retry_at)
        return diagnose(report, self._remedy(), reading.status) if failure else report

    def _remedy(self) -> str:
        if self.config.pay != "key" and (login := self.login()) and login.exists():
            return f"Log in again with {self.log_in}"
        return f"Set {next(filter(os.getenv, self.keys), self.keys[0])} to a valid key"


def flag(name: str, value: object) -> list[str]:
    return [] if value is None else [name, str(value)]


def user_folder(variable: str, default: str) -> Path:
    return Path(os.getenv(variable) or Path.home() / default)
