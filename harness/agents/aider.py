"""Aider."""

import os
import re

from harness.agents.command import Command, Places
from harness.agents.installed import Installed, Payer, Reading, flag
from harness.agents.output import json_lines, text_of
from harness.agents.pricing import Usage, price
from harness.agents.session import Session
from harness.manifest import AgentConfig
from harness.model import overlay
from harness.sandbox import system

_FLAGS = """--yes-always --no-git --no-stream --no-pretty --no-fancy-input --no-check-update
    --no-show-release-notes --no-show-model-warnings --no-detect-urls --no-analytics
    --no-suggest-shell-commands"""
_USAGE_LOG, _CHAT_LOG = "usage.jsonl", "chat.txt"
# How the names begin that it takes without a provider.
_FAMILIES = {
    "anthropic": ("claude", "sonnet", "opus", "haiku"),
    "openrouter": (),
    "deepseek": ("deepseek", "r1"),
    "gemini": ("gemini", "flash"),
}
_LOCAL = ("ollama", "lm_studio")
_ERROR = re.compile(r"^(litellm\.\w+: .*|Model .* has hit a token limit!)", re.M)
_FILE_BYTES = 300_000


class Aider(Installed):
    program, title, install = "aider", "Aider", "pipx install aider-chat"

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self.provider = _provider(config.model)
        prefix = re.sub(r"\W", "_", self.provider).upper()
        self.keys = (f"{prefix}_API_KEY",)
        self.addresses = (f"{prefix}_API_BASE", f"{prefix}_BASE_URL", f"{prefix}_API_VERSION")

    def needs_no_key(self) -> bool:
        return self.provider in _LOCAL or super().needs_no_key()

    def invocation(self, session: Session, places: Places, payer: Payer) -> Command:
        config = self.config
        argv = [*_FLAGS.split(), "--message-file", str(places.prompt)]
        argv += ["--analytics-log", str(places.home / _USAGE_LOG)]
        argv += ["--llm-history-file", str(places.home / _CHAT_LOG)]
        argv += flag("--model", config.model) + flag("--reasoning-effort", config.effort)
        is_planner = session.brief.assignment.operator == "planner"
        argv += (
            ["--chat-mode", "ask", *config.args]
            if is_planner
            else [*config.args, "--", *_files(session)]
        )
        env = {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "PYTHONUNBUFFERED": "1",
            "PYTHONPATH": "",  # The program's modules must not take the place of its own.
            "COLUMNS": "2000",  # One line for each error.
            **system.variables(self.addresses),
        }
        return Command(argv, env=env)

    def read(self, output: str, places: Places) -> Reading:
        reading = Reading()
        for event in json_lines(text_of(places.home / _USAGE_LOG)):
            match event:
                case {"event": "message_send", "properties": call}:
                    usage = Usage(call["prompt_tokens"], call["completion_tokens"])
                    reading.spend += price(
                        usage, self.config.model, self.config, reported=call["cost"] or None
                    )
                case {"event": "exit"}:
                    reading.finished = bool(reading.spend.tokens)
        replies = re.split(r"(?m)^LLM RESPONSE .*\n", text_of(places.home / _CHAT_LOG))[1:]
        lines = (
            re.findall(r"(?m)^ASSISTANT (.*)", replies[-1].partition("\nTO LLM ")[0])
            if replies
            else []
        )
        answer = "\n".join(lines)
        reading.answer = re.sub(r"(?ms)^```.*?^```$", "", answer).strip() or answer
        # It exits 0 when the API fails. A bill follows each call that worked.
        errors = _ERROR.findall(output.rpartition("\nTokens: ")[2])
        reading.error = next((each for each in reversed(errors) if each not in answer), None)
        return reading


def _provider(model: str | None) -> str:
    if not model:
        keyed = (each for each in _FAMILIES if os.getenv(f"{each.upper()}_API_KEY"))
        return next(keyed, "openai")
    if "/" in model:
        return model.partition("/")[0].removesuffix("_chat")
    return next((name for name, starts in _FAMILIES.items() if model.startswith(starts)), "openai")


def _files(session: Session) -> list[str]:
    """Every call carries them all, so a large program gives its changed and its small files."""
    rules, parent = session.desk.rules, session.brief.parent
    program = overlay(rules.seed, parent)
    chosen: list[str] = []
    room = _FILE_BYTES
    for path in sorted(program, key=lambda each: (each not in parent, len(program[each].content))):
        content = program[path].content
        if (
            rules.is_editable(path)
            and b"\0" not in content
            and (len(content) <= room or not chosen)
        ):
            chosen.append(path)
            room -= len(content)
    return chosen
