"""Aider."""

from dataclasses import dataclass

from harness.agents.command import Command, Places
from harness.agents.installed import json_lines, locate
from harness.agents.session import Session
from harness.folder import read_regular
from harness.manifest import AgentConfig
from harness.model import Report, Spend, overlay
from harness.sandbox import system
from harness.sandbox.launch import Exit

_FLAGS = """--yes-always --no-git --no-stream --no-pretty --no-fancy-input --no-check-update
    --no-show-release-notes --no-show-model-warnings --no-detect-urls --no-analytics"""
_VARIABLES = ("OPENAI_API_KEY", "OPENAI_API_BASE")
_USAGE_LOG = "usage.jsonl"


@dataclass(frozen=True)
class Aider:
    config: AgentConfig

    def check(self) -> str:
        locate("aider", "pipx install aider-chat")
        return "Aider, paid by OPENAI_API_KEY"

    def command(self, session: Session, places: Places) -> Command:
        program, config, rules = locate("aider"), self.config, session.desk.rules
        argv = [program, *_FLAGS.split(), "--message-file", str(places.prompt)]
        argv += ["--analytics-log", str(places.home / _USAGE_LOG)]
        if config.model:
            argv += ["--model", config.model]
        files = filter(rules.is_editable, overlay(rules.seed, session.brief.parent))
        env = {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            **system.variables([*_VARIABLES, *config.env]),
        }
        return Command(
            [*argv, *config.args, "--", *files], env=env, read=system.installation(program)
        )

    def report(self, ended: Exit, places: Places) -> Report:
        log = read_regular(places.home / _USAGE_LOG, 1 << 26)
        events = json_lines(log.text if log else "")
        calls = [each["properties"] for each in events if each.get("event") == "message_send"]
        words = (ended.stdout + ended.stderr).strip()[-600:]
        if not calls:  # It exits 0 when the API fails.
            return Report(failure=words)
        spend = Spend(calls[-1]["total_cost"] or None, sum(each["total_tokens"] for each in calls))
        return Report(words, spend=spend)
