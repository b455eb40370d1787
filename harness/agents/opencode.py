"""OpenCode."""

import json
import os
import re
from typing import Any

from harness.agents.command import Command, Places
from harness.agents.installed import Installed, Payer, Reading, flag, user_folder
from harness.agents.logins import Login
from harness.agents.output import json_lines, json_of, text_of
from harness.agents.pricing import Usage, price
from harness.agents.session import Session
from harness.manifest import AgentConfig

# With a title, it spends no call on making one up. Only its log tells of retries.
_FLAGS = "run --format json --auto --pure --title harness --print-logs --log-level ERROR"
_OFF = "AUTOUPDATE CLAUDE_CODE EXTERNAL_SKILLS LSP_DOWNLOAD PROJECT_CONFIG"
_RETRY = re.compile(r'timestamp=.* message="stream error" .* error\.error="(.*)"')
_USUAL_PROVIDERS = ("anthropic", "openai", "openrouter")
_SECRET = re.compile(r'(?:key|token|secret|authorization)" *: *"([^"]+)"', re.I)
_KEYS = {"google": ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY")}


class OpenCode(Installed):
    program, title = "opencode", "OpenCode"
    install, log_in = "npm install -g opencode-ai", "opencode auth login"

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._auth = user_folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json"
        # The user's own settings define their providers, local ones too.
        folder = user_folder("XDG_CONFIG_HOME", ".config") / "opencode"
        self._settings = {
            each.name: text_of(each.resolve()) for each in folder.glob("opencode.json*")
        }
        self._written = "\n".join(self._settings.values())
        self.provider = self._provider()
        prefix = re.sub(r"\W", "_", self.provider).upper()
        self.keys = _KEYS.get(self.provider, (f"{prefix}_API_KEY",))
        self.addresses = (f"{prefix}_BASE_URL",)

    def _provider(self) -> str:
        default = re.search(r'^[^/\n]*"model" *: *"([^"]+)"', self._written, re.M)
        if model := self.config.model or (default and default[1]):
            return model.partition("/")[0]
        keyed = (each for each in _USUAL_PROVIDERS if os.getenv(f"{each.upper()}_API_KEY"))
        return [*json_of(self._auth.resolve()), *keyed, "anthropic"][0]

    def login(self) -> Login:
        copy = ".local/share/opencode/auth.json"
        return Login(self._auth, copy, self.provider, "access", "refresh", "expires")

    def stored_key(self) -> str | None:
        saved = self.login().read().get(self.provider)
        return saved.get("key") if isinstance(saved, dict) else None

    def needs_no_key(self) -> bool:
        is_defined = re.search(rf'"{re.escape(self.provider)}"\s*:', self._written)
        return bool(is_defined) or self.provider == "opencode" or super().needs_no_key()

    def invocation(self, session: Session, places: Places, payer: Payer) -> Command:
        config, options = self.config, payer.key_as("apiKey")
        if (url := os.getenv(self.addresses[0])) and not payer.login:
            lacks_version = self.provider == "anthropic" and not url.rstrip("/").endswith("/v1")
            options["baseURL"] = url.rstrip("/") + "/v1" * lacks_version
        settings: dict[str, Any] = {"share": "disabled", "snapshot": False}
        settings["enabled_providers"] = [self.provider]  # Or another might be billed.
        if options:
            settings["provider"] = {self.provider: {"options": options}}
        milliseconds = str(int(1000 * session.limits.session_seconds))
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": milliseconds,
            **{f"OPENCODE_DISABLE_{each}": "1" for each in _OFF.split()},
        }
        choices = flag("--model", config.model) + flag("--variant", config.effort)
        return Command(
            [*_FLAGS.split(), *choices, *config.args],
            session.brief.prompt,
            env,
            last_words=rb'(?m)^\{"type":"step_finish".*"reason":"stop"',
            files={f".config/opencode/{name}": text for name, text in self._settings.items()},
            secrets=tuple(_SECRET.findall(self._written)),
        )

    def read(self, output: str, places: Places) -> Reading:
        reading = Reading()
        for line in output.split("\n"):
            # The log comes after the events once the streams are joined.
            if (retry := _RETRY.match(line)) and not reading.finished:
                reading.error = retry[1]
            match next(json_lines(line), None):
                case {"type": "step_start"}:
                    reading.answer, reading.error = "", None
                case {"type": "text", "part": {"text": text}}:
                    reading.answer += text
                case {"type": "step_finish", "part": {"tokens": counts} as step}:
                    read, written = counts["cache"]["read"], counts["cache"]["write"]
                    made = counts["output"] + counts["reasoning"]
                    usage = Usage(counts["input"] + read + written, made, read, written)
                    reading.spend += price(
                        usage, self.config.model, self.config, reported=step.get("cost") or None
                    )
                    reading.finished = step["reason"] != "tool-calls"
                    if step["reason"] == "length":
                        reading.error = "the model's answer was cut off at its token limit"
                case {"type": "error", "error": error}:
                    details = error.get("data", {})
                    reading.error = details.get("message") or error["name"]
                    reading.status, reading.finished = details.get("statusCode"), True
        return reading
