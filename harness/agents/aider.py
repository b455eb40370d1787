"""Aider."""

import json
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from harness.agents.adapter import CliAgent, ParsedOutput, Trial, flag, variable
from harness.agents.credentials import Auth, Variables, aws, azure, google, secrets_in
from harness.agents.pricing import Usage
from harness.agents.process import Command
from harness.agents.readers import dotenv, json_lines, settings_in, text_of
from harness.agents.session import Session
from harness.files import user_text
from harness.model import overlay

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
_MODELS, _PRICES = ".aider.model.settings.yml", ".aider.model.metadata.json"
_LOCAL = ("ollama", "lm_studio")
_ERROR = re.compile(r"^(litellm\.\w+: .*|Model .* has hit a token limit!)", re.M)
_NO_ANSWER = re.compile(r"^litellm\.(Timeout|.*(Connection ?error|disconnected))", re.M | re.I)
_EVERY_MODEL = "aider/extra_params"
_FILE_BYTES = 300_000


class Aider(CliAgent):
    program, title = "aider", "Aider"
    install = "uv tool install --python 3.12 aider-chat (it needs a Python below 3.13)"
    passed = "SSL_VERIFY SSL_CERTIFICATE AIDER_VERIFY_SSL"

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return settings_in(Path.home() / ".aider.conf.yml", yaml.safe_load)

    @cached_property
    def variables(self) -> dict[str, str]:
        home, settings = Path.home(), self._settings
        found = super().variables | dotenv(home / ".aider/oauth-keys.env") | dotenv(home / ".env")
        for option, ending in (("set-env", ""), ("api-key", "_API_KEY")):
            given = settings.get(option) or []
            for each in given if isinstance(given, list) else [given]:
                name, _, value = map(str.strip, str(each).partition("="))
                found[name.upper() + ending if ending else name] = value
        for option in ("openai-api-key", "anthropic-api-key", "openai-api-base"):
            name = option.upper().replace("-", "_")
            if key := found.get(f"AIDER_{name}") or settings.get(option):
                found[name] = str(key)
        return found

    @cached_property
    def _model(self) -> str | None:
        """The user's default model counts, since it decides who pays."""
        return self.config.model or self.variables.get("AIDER_MODEL") or self._settings.get("model")

    @cached_property
    def provider(self) -> str:
        return _provider(self._model, self.variables)

    @cached_property
    def keys(self) -> tuple[str, ...]:  # type: ignore[override]
        others = ("AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN") if self.provider == "azure" else ()
        return (variable(self.provider, "API_KEY"), *others)

    @cached_property
    def addresses(self) -> tuple[str, ...]:  # type: ignore[override]
        endings = ("API_BASE", "BASE_URL", "API_VERSION", "ORGANIZATION")
        return tuple(variable(self.provider, each) for each in endings)

    def trial(self, url: str) -> Trial | None:
        return "openai/scripted", {"OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": "scripted"}

    def configured_provider(self) -> Auth | None:
        if self.provider.startswith(("bedrock", "sagemaker")):
            return aws(self.variables)
        if self.provider.startswith("vertex_ai"):
            return google(self.variables)
        if self.provider == "azure" and not self.key() and "AZURE_CLIENT_ID" in self.variables:
            return azure(self.variables, has_key=False)
        return None

    def auth(self) -> Auth:
        auth, own = super().auth(), self.matching(" ".join(self.addresses))
        url = own.get(self.addresses[0]) or own.get(self.addresses[1])
        return auth.with_variables(own).through(url)

    def _model_settings(self) -> list[Any]:
        """Those of this model, such as its headers. Another model's may hold another key."""
        own, common = list[Any](), dict[str, Any]()
        with suppress(yaml.YAMLError, TypeError, KeyError):
            for each in yaml.safe_load(user_text(Path.home() / _MODELS)):
                own += [each] * (each["name"] == self._model)
                common |= each["extra_params"] if each["name"] == _EVERY_MODEL else {}
        # Its client's retries are silent, though they may be billed. Aider's own are printed.
        return [*own, {"name": _EVERY_MODEL, "extra_params": common | {"max_retries": 0}}]

    def needs_no_key(self) -> bool:
        return self.provider in _LOCAL or super().needs_no_key()

    def invocation(self, session: Session, auth: Auth) -> Command:
        config, paths = self.config, session.paths
        argv = [*_FLAGS.split(), "--message-file", str(paths.prompt)]
        argv += ["--analytics-log", str(paths.home / _USAGE_LOG)]
        argv += ["--llm-history-file", str(paths.home / _CHAT_LOG)]
        argv += flag("--model", self._model) + flag("--reasoning-effort", config.effort)
        only_answers = session.job.assignment.only_answers
        argv += (
            ["--chat-mode", "ask", *config.args]
            if only_answers
            else [*config.args, "--", *_files(session)]
        )
        env = {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "PYTHONUNBUFFERED": "1",
            "PYTHONPATH": "",  # The program's modules must not take the place of its own.
            "COLUMNS": "2000",  # One line for each error.
        }
        models = self._model_settings()
        files = {_MODELS: json.dumps(models), _PRICES: user_text(Path.home() / _PRICES)}
        return Command(argv, env=env, files=files, secrets=tuple(secrets_in(models)))

    def read(self, output: str, home: Path) -> ParsedOutput:
        parsed = ParsedOutput()
        for event in json_lines(text_of(home / _USAGE_LOG)):
            match event:
                case {"event": "message_send", "properties": call}:
                    usage = Usage(call["prompt_tokens"], call["completion_tokens"])
                    parsed.spend += self.price(usage, self.config.model, call["cost"] or None)
                case {"event": "exit"}:
                    parsed.finished = bool(parsed.spend.tokens) and "^C" not in output
        parsed.failed_connections = len(_NO_ANSWER.findall(output))
        replies = re.split(r"(?m)^LLM RESPONSE .*\n", text_of(home / _CHAT_LOG))[1:]
        lines = (
            re.findall(r"(?m)^ASSISTANT (.*)", replies[-1].partition("\nTO LLM ")[0])
            if replies
            else []
        )
        answer = "\n".join(lines)
        parsed.answer = re.sub(r"(?ms)^```.*?^```$", "", answer).strip() or answer
        # It exits 0 when the API fails. A bill follows each call that worked.
        errors = _ERROR.findall(output.rpartition("\nTokens: ")[2])
        parsed.error = next((each for each in reversed(errors) if each not in answer), None)
        return parsed


def _provider(model: str | None, variables: Variables) -> str:
    if not model:
        keyed = (each for each in _FAMILIES if variables.get(variable(each, "API_KEY")))
        return next(keyed, "openai")
    if "/" in model:
        return model.partition("/")[0].removesuffix("_chat")
    return next((name for name, starts in _FAMILIES.items() if model.startswith(starts)), "openai")


def _files(session: Session) -> list[str]:
    """Every call carries them all, so a large program gives its changed and its small files."""
    rules, parent = session.slot.rules, session.job.parent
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
