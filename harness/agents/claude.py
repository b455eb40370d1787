"""Claude Code."""

import os
from pathlib import Path
from typing import Any

from harness.agents.command import Command, Places
from harness.agents.installed import Installed, Payer, Reading, flag, user_folder
from harness.agents.logins import Login
from harness.agents.output import json_lines, json_of
from harness.agents.pricing import Usage, anthropic_usage, price
from harness.agents.session import Session
from harness.model import Spend
from harness.sandbox import system

_FLAGS = ["-p", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"]
_NO_CONFIGURATION = ["--setting-sources", "", "--strict-mcp-config", "--no-session-persistence"]
_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"  # A login that never needs refreshing.


class Claude(Installed):
    program, title = "claude", "Claude Code"
    install, log_in = "npm install -g @anthropic-ai/claude-code", "claude auth login"
    keys, addresses = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), ("ANTHROPIC_BASE_URL",)

    def login(self) -> Login:
        file = user_folder("CLAUDE_CONFIG_DIR", ".claude") / ".credentials.json"
        names = ("accessToken", "refreshToken", "expiresAt")
        return Login(file, ".claude/.credentials.json", "claudeAiOauth", *names)

    def stored_key(self) -> str | None:
        return json_of((Path.home() / ".claude.json").resolve()).get("primaryApiKey")

    def payer(self) -> Payer:
        if self.config.pay != "key" and os.getenv(_TOKEN):
            words = f"paid by your subscription login in {_TOKEN}"
            return Payer("login", words, system.variables([_TOKEN]))
        return super().payer()

    def invocation(self, session: Session, places: Places, payer: Payer) -> Command:
        config, usd = self.config, session.brief.allowance.usd
        argv = [*_FLAGS, *_NO_CONFIGURATION, *flag("--model", config.model)]
        argv += flag("--effort", config.effort)
        if usd and not config.price:
            argv += ["--max-budget-usd", f"{max(usd, 1e-6):.6f}"]
        milliseconds = str(int(1000 * session.limits.session_seconds))
        env = {
            "IS_SANDBOX": "1",  # Without it, root may not skip the permission prompts.
            "CLAUDE_CODE_TMPDIR": str(places.home),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # So that its result is its last word.
            "BASH_DEFAULT_TIMEOUT_MS": milliseconds,
            "BASH_MAX_TIMEOUT_MS": milliseconds,
            **system.variables(self.addresses),
        }
        last_words = rb'(?m)^\{(?=.*"total_cost_usd").*"type": ?"result"'
        return Command([*argv, *config.args], session.brief.prompt, env, last_words=last_words)

    def read(self, output: str, places: Places) -> Reading:
        reading, calls = Reading(), {}
        for event in json_lines(output):
            match event:
                case {"type": "assistant", "message": {"id": id, "model": model, "usage": usage}}:
                    if model != "<synthetic>":
                        calls[id] = price(anthropic_usage(usage), model, self.config)
                        reading.error = reading.status = reading.retry_at = None
                case {"type": "system", "subtype": "api_retry"}:
                    reading.status = event.get("error_status")
                    reading.error = f"{reading.status or 'connection'} error: {event.get('error')}"
                case {
                    "type": "rate_limit_event",
                    "rate_limit_info": {"status": "rejected"} as info,
                }:
                    reading.retry_at = float(info.get("resetsAt") or 0) or None
                case {"type": "result"}:
                    self._conclude(event, reading)
        if not reading.spend.tokens:
            reading.spend = sum(calls.values(), Spend())
        return reading

    def _conclude(self, end: dict[str, Any], reading: Reading) -> None:
        reading.finished, reading.spend = True, Spend()
        for model, counts in end.get("modelUsage", {}).items():
            read, written = (
                counts.get(f"cache{each}InputTokens", 0) for each in ("Read", "Creation")
            )
            usage = Usage(
                counts["inputTokens"] + read + written, counts["outputTokens"], read, written
            )
            reading.spend += price(usage, model, self.config, reported=counts.get("costUSD"))
        if not self.config.price and end.get("total_cost_usd"):
            reading.spend = Spend(end["total_cost_usd"], reading.spend.tokens)
        if not end.get("is_error"):
            reading.answer, reading.error = end.get("result") or "", None
        elif end.get("subtype") == "error_max_budget_usd":
            reading.answer, reading.error = "It was ended at its share of budget.usd.", None
        elif str(end.get("terminal_reason")).startswith("aborted"):
            reading.finished = False
        else:
            reading.error = end.get("result") or end.get("subtype")
            reading.status = end.get("api_error_status")
