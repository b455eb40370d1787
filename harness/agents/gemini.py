"""Google's Gemini CLI."""

import json
import re
from pathlib import Path
from typing import Any

from harness.agents.command import Command, Places
from harness.agents.installed import Installed, Payer, Reading, flag
from harness.agents.logins import Login
from harness.agents.output import json_lines, text_of
from harness.agents.pricing import Usage, price
from harness.agents.session import Session
from harness.model import Spend
from harness.sandbox import system

_FLAGS = "--skip-trust --approval-mode yolo --output-format stream-json"
_LOGIN = ".gemini/oauth_creds.json"
_STATUS = re.compile(r"\s*status: (\d{3}),?")


class Gemini(Installed):
    program, title = "gemini", "Gemini CLI"
    install, log_in = "npm install -g @google/gemini-cli", "gemini"
    keys, addresses = ("GEMINI_API_KEY", "GOOGLE_API_KEY"), ("GOOGLE_GEMINI_BASE_URL",)
    reports_cost = False

    def login(self) -> Login:
        return Login(Path.home() / _LOGIN, _LOGIN, None)

    def invocation(self, session: Session, places: Places, payer: Payer) -> Command:
        config = self.config
        settings: dict[str, Any] = {
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "tools": {"shell": {"inactivityTimeout": session.limits.session_seconds}},
        }
        if method := {"login": "oauth-personal", "key": "gemini-api-key"}.get(payer.kind):
            settings["security"] = {"auth": {"selectedType": method}}
        if config.effort:
            thinking = {"thinkingConfig": {"thinkingLevel": config.effort.upper()}}
            override = {
                "match": {"model": "chat-base-3"},
                "modelConfig": {"generateContentConfig": thinking},
            }
            settings["modelConfigs"] = {"customOverrides": [override]}
        env = {
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "NO_BROWSER": "1",
            **payer.key_as("GEMINI_API_KEY"),
            **system.variables(["GOOGLE_CLOUD_PROJECT"] if payer.login else self.addresses),
        }
        return Command(
            [*_FLAGS.split(), *flag("--model", config.model), *config.args],
            session.brief.prompt,
            env,
            last_words=rb'(?m)^\{"type":"result"',
            files={".gemini/settings.json": json.dumps(settings)},
        )

    def read(self, output: str, places: Places) -> Reading:
        reading, notice = Reading(spend=self._recorded(places)), None
        for line in output.split("\n"):
            if status := _STATUS.fullmatch(line):
                reading.status = int(status[1])
            elif re.match(r"Attempt \d+ failed", line) and not reading.finished:
                reading.error = line
            match next(json_lines(line), {}):
                case {"type": "message", "role": "assistant", "content": content}:
                    reading.answer += content
                    reading.error = reading.status = None
                case {"type": "tool_use"}:
                    reading.answer, reading.error, reading.status = "", None, None
                case {"type": "error", "message": message}:
                    notice = message
                case {"type": "result", "status": state, "stats": stats} as end:
                    reading.finished = True
                    error = end.get("error", {}).get("message") or notice or state
                    reading.error = None if state == "success" else error
                    if stats["total_tokens"] > (reading.spend.tokens or 0):
                        models = stats["models"].items()
                        spends = (
                            self._price(n, e["input_tokens"], e["total_tokens"], e["cached"])
                            for n, e in models
                        )
                        reading.spend = sum(spends, Spend())
        return reading

    def _recorded(self, places: Places) -> Spend:
        """Its chat files count the calls of a session that has not ended."""
        calls = {
            each["id"]: self._price(each.get("model"), used["input"], used["total"], used["cached"])
            for path in places.home.glob(".gemini/tmp/*/chats/*.jsonl")
            for each in json_lines(text_of(path))
            if (used := each.get("tokens"))
        }
        return sum(calls.values(), Spend())

    def _price(self, model: str | None, sent: int, total: int, cached: int) -> Spend:
        """Its own count of output leaves reasoning out."""
        return price(Usage(sent, total - sent, cached), model, self.config)
