"""OpenAI's Codex CLI."""

import json
import re
import shlex
import tomllib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.agents import credentials
from harness.agents.adapter import CliAgent, ParsedOutput, Trial, flag, user_folder
from harness.agents.credentials import KEY_HELPER, Auth, secrets_in
from harness.agents.failures import PAST_QUOTA, diagnose
from harness.agents.login import Login
from harness.agents.pricing import Usage
from harness.agents.process import Command
from harness.agents.readers import (
    as_lines,
    json_lines,
    latest_events,
    merged,
    part,
    settings_in,
    text_of,
    without,
)
from harness.agents.session import History, Outcome, Session
from harness.errors import UserError
from harness.files import user_text
from harness.model import Report, Spend

_FLAGS = (
    "exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox --ignore-rules"
)
_SETTINGS = """check_for_update_on_startup = false
cli_auth_credentials_store = "file"
allow_login_shell = false  # One would reset PATH, and lose `harness eval`.
project_doc_max_bytes = 0  # The prompt holds AGENTS.md already.
analytics.enabled = false
features = { plugins = false, apps = false, shell_snapshot = false }
"""
_ADDRESS = "OPENAI_BASE_URL"
_CHATGPT = "https://chatgpt.com/backend-api"
_ACCOUNT = ("chatgpt_base_url", "forced_chatgpt_workspace_id")
# Another provider has its own names for models.
_ROUTE = ("model_provider", "openai_base_url", "model", "model_context_window")
_MAY_BE_UNSENT = re.compile("error sending request|connect(ion)? |lookup|websocket|proxy", re.I)
_ID = re.compile(r'"id": "([0-9a-f-]{36})"')  # The first in a record is its own.
_SESSIONS = ".codex/sessions/*/*/*/*.jsonl"
# It tells how much of a quota is used only as it sends its next call, and sessions run side by
# side. With credits on the account nothing refuses those calls, so the run stops short.
_PERCENT_BEFORE_CREDITS = 95
_COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class Codex(CliAgent):
    program, title = "codex", "Codex"
    install, log_in = "npm install -g @openai/codex", "codex login"
    keys, addresses = ("CODEX_API_KEY", "OPENAI_API_KEY"), (_ADDRESS,)
    passed = "CODEX_CA_CERTIFICATE OPENAI_ORGANIZATION OPENAI_PROJECT"
    reports_cost = False

    @cached_property
    def _settings(self) -> dict[str, Any]:
        folder, args = user_folder("CODEX_HOME", ".codex"), self.config.args
        files = [Path("/etc/codex/config.toml"), folder / "config.toml"]
        files += [
            folder / f"{name}.config.toml"
            for option, name in zip(args, args[1:])
            if option in ("-p", "--profile")
        ]
        return merged(*(settings_in(each, tomllib.loads) for each in files))

    @property
    def _name(self) -> str:
        return str(self._settings.get("model_provider", "openai"))

    @property
    def _provider(self) -> dict[str, Any]:
        return part(self._settings, "model_providers", self._name)

    @property
    def _is_routed(self) -> bool:
        """Whether the user's settings send it anywhere but to OpenAI."""
        is_elsewhere = self._name != "openai" or "openai_base_url" in self._settings
        return is_elsewhere and self.config.pay != "login"

    def login(self) -> Login:
        return Login(
            user_folder("CODEX_HOME", ".codex") / "auth.json", ".codex/auth.json", "tokens"
        )

    def trial(self, url: str) -> Trial | None:
        if settings_in(Path("/etc/codex/config.toml"), tomllib.loads).keys() & _ROUTE[:2]:
            return None
        return None, {_ADDRESS: f"{url}/v1", "OPENAI_API_KEY": "scripted"}

    def installation(self, program: str) -> list[Path]:
        """Its own installer puts the programs that run its tools beside it."""
        folders = Path(program).resolve().parents[:2]
        packages = [each for each in folders if (each / "codex-package.json").is_file()]
        return [*super().installation(program), *packages]

    def key(self) -> Auth | None:
        named = (each for each in self.keys if each in self.config.env)
        return (
            self.exported_key(*named, "CODEX_API_KEY")
            or self.saved_key(self.login().read().get("OPENAI_API_KEY"))
            or self.exported_key("OPENAI_API_KEY")
        )

    def configured_provider(self) -> Auth | None:
        provider, name = self._provider, self._name
        if key_name := provider.get("env_key"):
            if not (auth := self.exported_key(str(key_name))):
                cause = f"{key_name} is not set, and its provider {name} needs it"
                raise UserError(self.program, cause, "Export it")
            return auth
        if name == "openai" or provider.get("requires_openai_auth"):
            return self.exported_key("CODEX_API_KEY") if self._is_routed else None
        if "aws" in provider or name.startswith("amazon-bedrock"):
            aws = part(provider, "aws")
            helper = _command(part(aws, "credential_export"))
            return credentials.aws(self.variables, aws.get("profile"), helper)
        if "credential_file" in provider or "vertex" in name:
            return credentials.google(self.variables, provider.get("credential_file"))
        helper = _command(part(provider, "auth"))
        return Auth(
            "key" if helper or "experimental_bearer_token" in provider else "other",
            f"paid through its provider {name}",
            f"Check the credentials of its provider {name}",
            helpers={KEY_HELPER: helper} if helper else {},
        )

    def auth(self) -> Auth:
        auth = super().auth()
        own = self._provider.get("base_url") or self._settings.get("openai_base_url")
        return auth.through(own if self._is_routed else self._exported_address(auth))

    def _exported_address(self, auth: Auth) -> str | None:
        """Codex itself ignores this variable, so only the key exported with it goes there."""
        is_meant = auth.kind == "other" or "OPENAI_API_KEY" in auth.variables
        return self.variables.get(_ADDRESS) if is_meant or _ADDRESS in self.config.env else None

    def work(self, session: Session) -> Outcome:
        if not (reset := self._reset_before_credits()):
            return super().work(session)
        report = Report(failure=f"{self.program}: {PAST_QUOTA}", retry_at=reset)
        return Outcome(diagnose(report, ""), "", session.job.parent, 0)

    def _reset_before_credits(self) -> float | None:
        """Asks what Codex's own /status asks, since a first call could already be billed."""
        import httpx2  # Late, since it is slow to import.

        faults = (UserError, httpx2.HTTPError, httpx2.InvalidURL, OSError)
        with suppress(*faults, LookupError, TypeError, ValueError):
            if self.config.extra_usage or not (login := self.auth().login):
                return None
            grant, base = login.grant(login.read()), str(self._settings.get(_ACCOUNT[0], _CHATGPT))
            path = "wham/usage" if "/backend-api" in base else "api/codex/usage"
            headers = {"authorization": f"Bearer {grant[login.access]}"}
            headers["chatgpt-account-id"] = grant.get("account_id") or ""
            usage = httpx2.get(f"{base.rstrip('/')}/{path}", headers=headers).json()
            if part(usage, "credits").get("has_credits"):
                return _reset_time(part(usage, "rate_limit"), _PERCENT_BEFORE_CREDITS)
        return None

    def invocation(self, session: Session, auth: Auth) -> Command:
        config, names = self.config, _ACCOUNT + _ROUTE * self._is_routed
        settings = {name: self._settings[name] for name in names if name in self._settings}
        env, files = dict[str, str](), dict[str, str]()
        if config.effort:
            settings["model_reasoning_effort"] = config.effort
        if self._is_routed and self._provider:
            settings["model_providers"] = {self._name: _in_session(self._provider, auth)}
            headers = part(self._provider, "env_http_headers")
            env = self.matching(" ".join(map(str, headers.values())))
        elif not self._is_routed and (url := self._exported_address(auth)):
            own = {"name": "own", "base_url": url, "requires_openai_auth": auth.kind != "other"}
            settings |= {"model_provider": "own", "model_providers": {"own": own}}
        for provider in settings.get("model_providers", {}).values():
            provider["request_max_retries"] = 0  # It says nothing of these, which may be billed.
        if self._is_routed and (catalog := self._settings.get("model_catalog_json")):
            path = user_folder("CODEX_HOME", ".codex") / Path(catalog).expanduser()
            files[".codex/models.json"] = user_text(path)
            settings["model_catalog_json"] = str(session.paths.home / ".codex/models.json")
        if auth.key and "env_key" not in self._provider:
            env["CODEX_API_KEY"] = auth.key
        lines = (f"{name} = {_toml(value)}\n" for name, value in settings.items())
        argv = [*_FLAGS.split(), *flag("--model", config.model), *config.args]
        if record := session.record:
            id = found[1] if (found := _ID.search(record)) else "lost"
            files[f".codex/sessions/2025/01/01/rollout-2025-01-01T00-00-00-{id}.jsonl"] = record
            argv += ["--cd", str(session.paths.work), "resume", id]
        return Command(
            [*argv, "-"],
            session.prompt,
            env,
            last_words=rb'(?m)^\{"type":"turn\.(completed|failed)"',
            files=files | {".codex/config.toml": _SETTINGS + "".join(lines)},
            secrets=tuple(secrets_in(without(self._provider, "env_http_headers"))),
        )

    def read(self, output: str, home: Path) -> ParsedOutput:
        parsed = self._recorded(home)
        for event in json_lines(output):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                    parsed.answer, parsed.error = text, None
                case {"type": "item.started"}:
                    parsed.error = None
                case {"type": "error", "message": message}:
                    parsed.error = message
                    if "stream disconnected" in message:
                        is_unsure = bool(_MAY_BE_UNSENT.search(message))
                        parsed.failed_connections += is_unsure
                        parsed.broken_calls += not is_unsure
                case {"type": "turn.failed", "error": {"message": message}}:
                    parsed.error, parsed.finished = message, True
                case {"type": "turn.completed", "usage": counts}:
                    parsed.error, parsed.finished = None, True
                    usage = _usage(counts)
                    if usage.input + usage.output > (parsed.spend.tokens or 0):
                        parsed.spend = self.price(usage, self.config.model)
        return parsed

    def history(self, home: Path) -> History | None:
        events = latest_events(home, _SESSIONS)
        counts = [info for each in events if (info := part(each, "payload", "info"))]
        kept = (each for each in events if not _is_count(each))
        return History(as_lines(kept), counts[-1]["last_token_usage"]["total_tokens"])

    def _recorded(self, home: Path) -> ParsedOutput:
        """Only its session files name the model, and count the calls of an unfinished turn."""
        parsed = ParsedOutput()
        for path in home.glob(_SESSIONS):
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
                            calls.setdefault(total, self.price(usage, model))
                        limits = part(counted, "rate_limits")
                        if not part(limits, "credits").get("has_credits"):
                            parsed.retry_at = _reset_time(limits, 100)
                        elif not self.config.extra_usage:
                            parsed.retry_at = _reset_time(limits, _PERCENT_BEFORE_CREDITS)
                            parsed.is_past_quota |= bool(parsed.retry_at)
            parsed.spend = sum(calls.values(), parsed.spend)
        return parsed


def _command(settings: dict[str, Any]) -> str | None:
    if "command" not in settings:
        return None
    line = shlex.join(map(str, [settings["command"], *settings.get("args", [])]))
    return f"cd {shlex.quote(settings['cwd'])} && {line}" if "cwd" in settings else line


def _in_session(provider: dict[str, Any], auth: Auth) -> dict[str, Any]:
    """The provider's settings, with the session's commands in place of the user's."""
    own = dict(provider)
    if "auth" in own:
        own["auth"] = without(own["auth"], "args", "cwd") | {"command": KEY_HELPER}
    if "aws" in own:
        own["aws"] = without(own["aws"], "credential_export", "auth_refresh")
    if "credential_file" in own:
        own["credential_file"] = auth.variables.get("GOOGLE_APPLICATION_CREDENTIALS", "")
    return own


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_toml(key)} = {_toml(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _usage(counts: dict[str, int]) -> Usage:
    return Usage(*(counts.get(each, 0) for each in _COUNTS))


def _is_count(event: dict[str, Any]) -> bool:
    """It would add to those of an earlier session, and they tell of a quota as it was then."""
    return (
        "token_usage_record" in event.values()
        or part(event, "payload").get("type") == "token_count"
    )


def _reset_time(limits: dict[str, Any], percent: float) -> float | None:
    """Its session files and its provider have their own names for the same things."""
    names = ("primary", "secondary", "primary_window", "secondary_window")
    full = (each for each in map(limits.get, names) if each and each["used_percent"] >= percent)
    resets = [each.get("resets_at") or each.get("reset_at") or 0 for each in full]
    return float(max(resets, default=0)) or None
