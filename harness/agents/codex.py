"""OpenAI's Codex CLI."""

import json
import os
from typing import Any

from harness.agents.command import Command, Places
from harness.agents.installed import Installed, Payer, Reading, flag, user_folder
from harness.agents.logins import Login
from harness.agents.output import json_lines, text_of
from harness.agents.pricing import Usage, price
from harness.agents.session import Session
from harness.model import Spend

_FLAGS = (
    "exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox --ignore-rules"
)
_SETTINGS = """check_for_update_on_startup = false
cli_auth_credentials_store = "file"
allow_login_shell = false  # One would reset PATH, and lose `harness eval`.
analytics.enabled = false
features = { plugins = false, apps = false, shell_snapshot = false }
"""
_COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class Codex(Installed):
    program, title = "codex", "Codex"
    install, log_in = "npm install -g @openai/codex", "codex login"
    keys, addresses = ("CODEX_API_KEY", "OPENAI_API_KEY"), ("OPENAI_BASE_URL",)
    reports_cost = False

    def login(self) -> Login:
        return Login(
            user_folder("CODEX_HOME", ".codex") / "auth.json", ".codex/auth.json", "tokens"
        )

    def stored_key(self) -> str | None:
        return self.login().read().get("OPENAI_API_KEY")

    def invocation(self, session: Session, places: Places, payer: Payer) -> Command:
        config, settings = self.config, _SETTINGS
        if config.effort:
            settings += f"model_reasoning_effort = {json.dumps(config.effort)}\n"
        # The address may be meant for another agent, and must not be sent the login unasked.
        if (url := os.getenv("OPENAI_BASE_URL")) and (
            not payer.login or "OPENAI_BASE_URL" in config.env
        ):
            settings += 'model_provider = "own"\n[model_providers.own]\nname = "own"\n'
            settings += f"base_url = {json.dumps(url)}\n"
            settings += f"requires_openai_auth = {json.dumps(payer.kind != 'other')}\n"
        return Command(
            [*_FLAGS.split(), *flag("--model", config.model), *config.args, "-"],
            session.brief.prompt,
            payer.key_as("CODEX_API_KEY"),
            last_words=rb'(?m)^\{"type":"turn\.(completed|failed)"',
            files={".codex/config.toml": settings},
        )

    def read(self, output: str, places: Places) -> Reading:
        reading = self._recorded(places)
        for event in json_lines(output):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                    reading.answer, reading.error = text, None
                case {"type": "item.started"}:
                    reading.error = None
                case {"type": "error", "message": message}:
                    reading.error = message
                case {"type": "turn.failed", "error": {"message": message}}:
                    reading.error, reading.finished = message, True
                case {"type": "turn.completed", "usage": counts}:
                    reading.error, reading.finished = None, True
                    usage = _usage(counts)
                    if usage.input + usage.output > (reading.spend.tokens or 0):
                        reading.spend = price(usage, self.config.model, self.config)
        return reading

    def _recorded(self, places: Places) -> Reading:
        """Only its session files name the model, and count the calls of an unfinished turn."""
        reading = Reading()
        for path in places.home.glob(".codex/sessions/*/*/*/*.jsonl"):
            model, calls = self.config.model, dict[int, Spend]()
            for event in json_lines(text_of(path)):
                match event.get("payload", {}):
                    case {"model": str(named)} if event["type"] == "turn_context":
                        model = named
                    case {"type": "token_count"} as counted:
                        # Call by call, since a price can depend on the length of one request.
                        if info := counted.get("info"):
                            usage = _usage(info["last_token_usage"])
                            total = info["total_token_usage"]["total_tokens"]
                            calls.setdefault(total, price(usage, model, self.config))
                        reading.retry_at = _reset_time(counted.get("rate_limits") or {})
            reading.spend = sum(calls.values(), reading.spend)
        return reading


def _usage(counts: dict[str, int]) -> Usage:
    return Usage(*(counts.get(each, 0) for each in _COUNTS))


def _reset_time(limits: dict[str, Any]) -> float | None:
    windows = filter(None, map(limits.get, ("primary", "secondary")))
    resets = [each["resets_at"] or 0 for each in windows if each["used_percent"] >= 100]
    return float(max(resets, default=0)) or None
