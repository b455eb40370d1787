"""Any agent that speaks the Agent Client Protocol."""

import json
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.agents.adapter import CliAgent, ParsedOutput, Trial
from harness.agents.credentials import Auth
from harness.agents.pricing import Usage, count
from harness.agents.process import Command
from harness.agents.readers import json_lines
from harness.agents.session import Session
from harness.agents.shell import script_of
from harness.errors import UserError
from harness.manifest import AgentConfig
from harness.model import Spend
from harness.search.state import CUT_OFF

_CLIENT = Path(__file__).with_name("acp_client.py")
# The protocol's codes for a missing login, a spent quota and an overload, as HTTP has them.
_STATUSES = {-32000: 401, -32003: 429, -32004: 503}
_FAILURES = {
    "max_tokens": CUT_OFF,
    "max_turn_requests": "it reached its limit on model calls",
    "refusal": "the model refused",
}


class Acp(CliAgent):
    """A CLI that is also built in keeps its adapter's credentials and settings."""

    install = "see its own manual"
    reports_cost = False

    def __init__(self, config: AgentConfig, built_in: Mapping[str, type[CliAgent]]) -> None:
        super().__init__(config)
        command = str(config.use).partition(":")[2]
        self._line = f"{command} {shlex.join(config.args)}".strip()
        try:
            words = shlex.split(command)
            self.program = next(each for each in words if not re.match(r"\w+=", each))
        except (ValueError, StopIteration):
            cause = "the command is missing, or a quote in it is not closed"
            raise UserError("--agent acp", cause, "Write it as acp:COMMAND") from None
        self.title = f"{self.program} over the Agent Client Protocol"
        adapter = built_in.get(Path(self.program).name)
        self._adapter = adapter(config) if adapter else None
        self.log_in = adapter.log_in if adapter else ""

    @property
    def keys(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._adapter.keys if self._adapter else ()

    def locate(self) -> str:
        """Only the session's shell can expand a variable such as HARNESS_PROBLEM."""
        return "/bin/sh" if "$" in self.program else super().locate()

    def auth(self) -> Auth:
        if self._adapter:
            return self._adapter.auth()
        given = ", ".join(self.config.env) or "no variable"
        remedy = "Name the variable that holds its key, as with --set agents.acp.env=NAME"
        return Auth("other", f"given {given} (the agent's env)", remedy)

    def trial(self, url: str) -> Trial | None:
        return None

    def invocation(self, session: Session, auth: Auth) -> Command:
        if not self._adapter:
            return Command([], session.prompt)
        own = self._adapter.invocation(session, auth)
        env = self._adapter.matching(self._adapter.passed) | own.env
        return Command([], session.prompt, env, files=own.files, secrets=own.secrets)

    def command(self, session: Session) -> Command:
        command = super().command(session)
        # With these flags, no file of the program's can stand in for a module of the client's.
        client = [sys.executable, "-EP", str(_CLIENT), self.config.model or "", self._line]
        return replace(command, argv=client, read=[*command.read, *script_of(self._line)])

    def read(self, output: str, home: Path) -> ParsedOutput:
        parsed, usd, totals, contexts = ParsedOutput(), None, Usage(), [0]
        for message in json_lines(output):
            match message:
                case {"method": "session/update", "params": {"update": update}}:
                    match update:
                        case {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}:
                            parsed.answer += text
                        case {"sessionUpdate": "tool_call"}:
                            parsed.answer = ""
                        case {"sessionUpdate": "usage_update"}:
                            if (used := count(update, "used")) != contexts[-1]:
                                contexts.append(used)
                            if (cost := update.get("cost") or {}).get("currency") == "USD":
                                usd = float(cost["amount"]) or None
                            totals = _usage(update.get("cumulativeUsage")) or totals
                case {"result": {"stopReason": reason} as result}:
                    parsed.finished, parsed.error = reason != "cancelled", _FAILURES.get(reason)
                    totals = max(totals, _usage(result.get("usage")) or totals, key=sum)
                case {"error": {"code": int(code), "message": words} as error}:
                    data = json.dumps(error["data"]) if error.get("data") else ""
                    parsed.finished, parsed.error = True, f"{words} {data}"
                    parsed.status = code if 400 <= code < 600 else _STATUSES.get(code)
        # Each call sends its whole context, which is all that some agents tell before their end.
        if totals.input + totals.output < sum(contexts) and not (parsed.finished and any(totals)):
            totals = Usage(sum(contexts))
        if any(totals) or usd:
            parsed.spend = self.price(totals, self.config.model, usd)
        # Over the protocol, Gemini CLI leaves out reasoning, and OpenCode all but its last call.
        recorded = self._adapter.recorded(home) if self._adapter else Spend()
        if (recorded.tokens or 0) >= (parsed.spend.tokens or 1):
            parsed.spend = recorded
        return parsed


def _usage(counts: dict[str, Any] | None) -> Usage | None:
    """Agents differ in whether their input includes the cache's share, but not their total."""
    if not (total := count(counts, "totalTokens")):
        return None
    made = min(total, count(counts, "outputTokens"))
    read, written = count(counts, "cachedReadTokens"), count(counts, "cachedWriteTokens")
    return Usage(max(total - made, read + written), made, read, written)
