"""Google's Gemini CLI."""

import json
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.agents.adapter import CliAgent, ParsedOutput, Trial, flag, user_folder
from harness.agents.credentials import Auth, google
from harness.agents.login import Login
from harness.agents.pricing import Usage
from harness.agents.process import Command
from harness.agents.readers import (
    as_lines,
    dotenv,
    event_in,
    json_lines,
    latest_events,
    merged,
    part,
    settings_in,
    text_of,
    without,
)
from harness.agents.session import History, Session
from harness.model import Spend

_FLAGS = "--skip-trust --approval-mode yolo --output-format stream-json"
_LOGIN = ".gemini/oauth_creds.json"
_RECORD, _CHATS = "conversation.jsonl", ".gemini/tmp/*/chats/*.jsonl"
_SYSTEM = Path("/etc/gemini-cli/settings.json")
_PERSONAL, _KEY, _VERTEX = "oauth-personal", "gemini-api-key", "vertex-ai"
_MACHINE = "compute-default-credentials"
# Without a setting, the first of these variables that is true chooses the method.
_SWITCHES = {
    "GOOGLE_GENAI_USE_GCA": _PERSONAL,
    "GOOGLE_GENAI_USE_VERTEXAI": _VERTEX,
    "GEMINI_CLI_USE_COMPUTE_ADC": _MACHINE,
}
_STATUS = re.compile(r"\s*status: (\d{3}),?")


class Gemini(CliAgent):
    program, title = "gemini", "Gemini CLI"
    install, log_in = "npm install -g @google/gemini-cli", "gemini"
    keys, addresses = ("GEMINI_API_KEY", "GOOGLE_API_KEY"), ("GOOGLE_GEMINI_BASE_URL",)
    passed = "GEMINI_API_KEY_AUTH_MECHANISM GOOGLE_GENAI_API_VERSION GEMINI_CLI_CUSTOM_HEADERS"
    reports_cost = False

    @property
    def _home(self) -> Path:
        return user_folder("GEMINI_CLI_HOME", "")

    @cached_property
    def variables(self) -> dict[str, str]:
        own = dotenv(self._home / ".gemini/.env") or dotenv(self._home / ".env")
        return own | super().variables

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return merged(*map(settings_in, (self._home / ".gemini/settings.json", _SYSTEM)))

    @property
    def _method(self) -> str | None:
        switched = (each for name, each in _SWITCHES.items() if self.variables.get(name) == "true")
        return part(self._settings, "security", "auth").get("selectedType") or next(switched, None)

    def login(self) -> Login:
        return Login(self._home / _LOGIN, _LOGIN, None, rotates=False)

    def trial(self, url: str) -> Trial | None:
        if part(settings_in(_SYSTEM), "security", "auth"):
            return None
        return "flash", {self.addresses[0]: url, self.keys[0]: "scripted"}

    def subscription(self) -> Auth | None:
        """A login that the CLI is not set to use is a leftover, which Google may have ended."""
        if self._method != _PERSONAL and self.config.pay != "login":
            return None
        remedy = "Log in again with gemini, or choose an API key with its /auth command"
        project = self.matching("GOOGLE_CLOUD_PROJECT*")
        auth = super().subscription()
        return auth and replace(auth, remedy=remedy, variables=project)

    def configured_provider(self) -> Auth | None:
        if self._method not in (_VERTEX, _MACHINE):
            return None
        auth, key = google(self.variables), self.matching("GOOGLE_API_KEY")
        return auth.with_variables(key)

    def auth(self) -> Auth:
        auth = super().auth()
        if auth.kind in ("login", "cloud"):
            return auth
        own = self.matching(self.addresses[0])
        own |= {self.keys[0]: auth.key} if auth.key else {}
        return replace(auth, variables=own).through(own.get(self.addresses[0]))

    def invocation(self, session: Session, auth: Auth) -> Command:
        config, paths = self.config, session.paths
        # An interactive shell needs a terminal, which the sandbox does not give.
        shell = {
            "inactivityTimeout": session.limits.session_seconds,
            "enableInteractiveShell": False,
        }
        settings: dict[str, Any] = {
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "tools": {"shell": shell},
            # It would come first in each request, and differ between a conversation's sessions.
            "context": {"includeDirectoryTree": False},
        }
        method = {"login": _PERSONAL, "key": _KEY, "cloud": self._method}.get(auth.kind)
        settings["security"] = {
            "auth": {"selectedType": method} if method else {"useExternal": True}
        }
        if routing := part(self._settings, "billing", "vertexAi"):
            settings["billing"] = {"vertexAi": routing}
        if config.effort:
            thinking = {"thinkingConfig": {"thinkingLevel": config.effort.upper()}}
            override = {
                "match": {"model": "chat-base-3"},
                "modelConfig": {"generateContentConfig": thinking},
            }
            settings["modelConfigs"] = {"customOverrides": [override]}
        folders = (paths.brief, paths.notebook, paths.evaluator)
        beside = [f"--include-directories={each}" for each in folders]
        argv = [*_FLAGS.split(), *beside, *flag("--model", config.model)]
        files = {".gemini/settings.json": json.dumps(settings)}
        if record := session.record:
            files[_RECORD] = record
            argv += ["--session-file", str(paths.home / _RECORD)]
        return Command(
            [*argv, *config.args],
            session.prompt,
            # Its system prompt names its home, and must be the same in every slot.
            {"GEMINI_CLI_HOME": "../home", "GEMINI_CLI_NO_RELAUNCH": "1", "NO_BROWSER": "1"},
            last_words=rb'(?m)^\{"type":"result"',
            files=files,
        )

    def read(self, output: str, home: Path) -> ParsedOutput:
        parsed, notice = ParsedOutput(spend=self.recorded(home)), None
        for line in output.split("\n"):
            if status := _STATUS.fullmatch(line):
                parsed.status = int(status[1])
            elif re.match(r"Attempt \d+ failed", line) and not parsed.finished:
                parsed.error = line
            parsed.failed_connections += bool(re.match(r"Attempt \d+ failed.*fetch failed", line))
            match event_in(line):
                case {"type": "message", "role": "assistant", "content": content}:
                    parsed.answer += content
                    parsed.error = parsed.status = None
                case {"type": "tool_use"}:
                    parsed.answer, parsed.error, parsed.status = "", None, None
                case {"type": "error", "message": message}:
                    notice = message
                case {"type": "result", "status": state, "stats": stats} as end:
                    parsed.finished = True
                    error = end.get("error", {}).get("message") or notice or state
                    parsed.error = None if state == "success" else error
                    parsed.broken_calls += "API Error: terminated" in error
                    if stats["total_tokens"] > (parsed.spend.tokens or 0):
                        models = stats["models"].items()
                        spends = (
                            self._price(n, e["input_tokens"], e["total_tokens"], e["cached"])
                            for n, e in models
                        )
                        parsed.spend = sum(spends, Spend())
        return parsed

    def history(self, home: Path) -> History | None:
        events = latest_events(home, _CHATS)
        sizes = [used["total"] for each in events if (used := each.get("tokens"))]
        return History(as_lines(without(each, "tokens") for each in events), sizes[-1])

    def recorded(self, home: Path) -> Spend:
        """Its chat files count the calls of a session that has not ended."""
        calls = {
            each["id"]: self._price(each.get("model"), used["input"], used["total"], used["cached"])
            for path in home.glob(_CHATS)
            for each in json_lines(text_of(path))
            if (used := each.get("tokens"))
        }
        return sum(calls.values(), Spend())

    def _price(self, model: str | None, sent: int, total: int, cached: int) -> Spend:
        """Its own count of output leaves reasoning out."""
        return self.price(Usage(sent, total - sent, cached), model)
