"""Claude Code."""

from dataclasses import dataclass

from harness.agents.command import Command, Places
from harness.agents.installed import json_lines, locate
from harness.agents.session import Session
from harness.manifest import AgentConfig
from harness.model import Report, Spend
from harness.sandbox import system
from harness.sandbox.launch import Exit

_FLAGS = ["-p", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"]
_NO_CONFIGURATION = ["--setting-sources", "", "--strict-mcp-config"]
_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


@dataclass(frozen=True)
class Claude:
    config: AgentConfig

    def check(self) -> str:
        locate("claude", "npm install -g @anthropic-ai/claude-code")
        return "Claude Code, paid by ANTHROPIC_API_KEY"

    def command(self, session: Session, places: Places) -> Command:
        program, config = locate("claude"), self.config
        argv = [program, *_FLAGS, *_NO_CONFIGURATION]
        if config.model:
            argv += ["--model", config.model]
        if usd := session.brief.allowance.usd:
            argv += ["--max-budget-usd", f"{usd:.4f}"]
        env = {
            "IS_SANDBOX": "1",  # Without it, root may not skip the permission prompts.
            "CLAUDE_CODE_TMPDIR": str(places.home),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            **system.variables([*_VARIABLES, *config.env]),
        }
        read = system.installation(program)
        return Command([*argv, *config.args], session.brief.prompt, env, read)

    def report(self, ended: Exit, places: Places) -> Report:
        results = [each for each in json_lines(ended.stdout) if each.get("type") == "result"]
        if not results:
            return Report(failure=f"claude ended without a result: {ended.stderr.strip()[-600:]}")
        end = results[-1]
        usage = end.get("modelUsage", {}).values()
        tokens = sum(model.get(field, 0) for model in usage for field in _TOKEN_FIELDS)
        text, spend = end.get("result") or "", Spend(end.get("total_cost_usd"), tokens)
        if end.get("is_error"):
            return Report(failure=text or end.get("subtype"), spend=spend)
        return Report(text, None if text else "the model's answer was empty", spend)
