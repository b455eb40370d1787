"""OpenCode."""

import json
import os
import re
import sqlite3
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.agents.adapter import (
    CliAgent,
    ParsedOutput,
    Trial,
    flag,
    milliseconds,
    user_folder,
    variable,
)
from harness.agents.credentials import Auth, aws, google, secrets_in
from harness.agents.login import Login
from harness.agents.pricing import Usage
from harness.agents.process import Command
from harness.agents.readers import (
    RECORD_BYTES,
    commented_json,
    event_in,
    json_of,
    merged,
    part,
    settings_in,
    without,
)
from harness.agents.session import History, Session
from harness.errors import UserError
from harness.files import TooLarge, read_regular, user_text
from harness.model import Spend
from harness.search.state import CUT_OFF

# With a title, it spends no call on making one up. Only its log tells of retries.
_FLAGS = "run --format json --auto --pure --title harness --print-logs --log-level ERROR"
_OFF = "AUTOUPDATE CLAUDE_CODE EXTERNAL_SKILLS LSP_DOWNLOAD PROJECT_CONFIG"
_RETRY = re.compile(r'timestamp=.* message="stream error" .* error\.error="(.*)"')
_NO_MODEL = re.compile(r'timestamp=.* message=failed .*?error="(ProviderModelNotFoundError[^"]*)')
_USUAL_PROVIDERS = ("anthropic", "openai", "openrouter")
_AUTH = ".local/share/opencode/auth.json"
_DATABASE, _RECORD, _SESSION = "sessions.db", "conversation.json", "ses_harness"
_IMPORT = f'"$0" import --pure "$HOME/{_RECORD}" >&2 </dev/null && exec "$0" "$@"'
_ASKING_TOOLS = ("question", "plan_enter", "plan_exit")
_FILES = ("config.json", "opencode.json", "opencode.jsonc")
_KEYS = {"google": ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY")}


class OpenCode(CliAgent):
    program, title = "opencode", "OpenCode"
    install, log_in = "npm install -g opencode-ai", "opencode auth login"

    @cached_property
    def _layers(self) -> list[tuple[Path, dict[str, Any]]]:
        """The user's settings, each with the folder that its paths are relative to."""
        folders = [
            user_folder("XDG_CONFIG_HOME", ".config") / "opencode",
            Path.home() / ".opencode",
        ]
        files = [folder / name for folder in folders for name in _FILES]
        if file := os.getenv("OPENCODE_CONFIG"):
            files.insert(len(_FILES), Path(file))
        if other := os.getenv("OPENCODE_CONFIG_DIR"):
            files += [Path(other, name) for name in _FILES]
        layers = [(each.parent, settings_in(each, _parse)) for each in files]
        inline = os.getenv("OPENCODE_CONFIG_CONTENT", "")
        named = Path("$OPENCODE_CONFIG_CONTENT")
        return [*layers, (Path.cwd(), settings_in(named, lambda _: _parse(inline)))]

    @cached_property
    def _auth_file(self) -> Path:
        return user_folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json"

    @cached_property
    def _model(self) -> str | None:
        return self.config.model or merged(*(each for _, each in self._layers)).get("model")

    @cached_property
    def provider(self) -> str:
        if self._model:
            return str(self._model).partition("/")[0]
        keyed = (each for each in _USUAL_PROVIDERS if os.getenv(variable(each, "API_KEY")))
        return [*json_of(self._auth_file.resolve()), *keyed, "anthropic"][0]

    @cached_property
    def _definition(self) -> dict[str, Any]:
        """All that a session gets of the settings: the rest would start MCP servers and plugins."""
        name = self.provider
        return merged(*(_with_files(part(each, "provider", name), at) for at, each in self._layers))

    @cached_property
    def _listed(self) -> list[str]:
        """The provider's variables, by the settings or by the catalogue that OpenCode keeps."""
        catalogue = user_folder("XDG_CACHE_HOME", ".cache") / "opencode/models.json"
        known = part(json_of(catalogue.resolve()), self.provider)
        return list(self._definition.get("env") or known.get("env") or [])

    @cached_property
    def keys(self) -> tuple[str, ...]:  # type: ignore[override]
        listed = (each for each in self._listed if re.search("KEY|TOKEN|PAT$", each))
        return (*_KEYS.get(self.provider, (variable(self.provider, "API_KEY"),)), *listed)

    @cached_property
    def addresses(self) -> tuple[str, ...]:  # type: ignore[override]
        return (variable(self.provider, "BASE_URL"),)

    @property
    def _saved(self) -> dict[str, Any]:
        return part(self.login().read(), self.provider)

    def login(self) -> Login:
        # Copilot's "refresh" is the token that each request carries.
        rotates = not self.provider.startswith("github-copilot")
        return Login(self._auth_file, _AUTH, self.provider, "access", "refresh", "expires", rotates)

    def trial(self, url: str) -> Trial | None:
        own = {
            "options": {"baseURL": f"{url}/v1", "apiKey": "scripted"},
            "models": {"scripted": {}},
        }
        settings = json.dumps({"provider": {"anthropic": own}})
        return "anthropic/scripted", {"OPENCODE_CONFIG_CONTENT": settings}

    def key(self) -> Auth | None:
        return (
            self.saved_key(part(self._definition, "options").get("apiKey"))
            or self.exported_key(*(each for each in self.keys if each in self.config.env))
            or self.saved_key(self._saved.get("key"))
            or super().key()
        )

    def configured_provider(self) -> Auth | None:
        options = part(self._definition, "options")
        if self.provider == "amazon-bedrock":
            return aws(self.variables, options.get("profile"))
        if self.provider.startswith("google-vertex"):
            return google(self.variables)
        return self.key() if options.get("baseURL") and options.get("apiKey") else None

    def needs_no_key(self) -> bool:
        return bool(self._definition) or self.provider == "opencode" or super().needs_no_key()

    def auth(self) -> Auth:
        auth = super().auth()
        names = [*self._listed, variable(self.provider, "RESOURCE_NAME")]
        others = self.matching(" ".join(set(names) - set(self.keys)))
        if auth.kind != "cloud":
            auth = auth.with_variables(others)
        return auth.through(self._options(auth).get("baseURL"))

    def _options(self, auth: Auth) -> dict[str, Any]:
        options = dict(part(self._definition, "options"))
        if auth.login:
            dropped = ("apiKey", "baseURL", "headers") if options.get("apiKey") else ()
            return without(options, *dropped)
        # OpenCode reads the variable for two providers. For the rest, no saved key may go there.
        is_exported = auth.key is None or auth.key in auth.variables.values()
        url = self.variables.get(self.addresses[0], "").rstrip("/")
        if url and (is_exported or self.provider in ("anthropic", "openai")):
            lacks_version = self.provider == "anthropic" and not url.endswith("/v1")
            options.setdefault("baseURL", url + "/v1" * lacks_version)
        return options | ({"apiKey": auth.key} if auth.key else {})

    def invocation(self, session: Session, auth: Auth) -> Command:
        config, saved = self.config, {} if auth.login or "key" not in self._saved else self._saved
        settings: dict[str, Any] = {"share": "disabled", "snapshot": False}
        settings["enabled_providers"] = [self.provider]  # Or another might be billed.
        # It does not report what subagents spend.
        settings["permission"] = {"task": "deny", "external_directory": "allow"}
        settings["agent"] = {"title": {"disable": True}}  # Nor what a session's title costs.
        if (options := self._options(auth)) or self._definition:
            settings["provider"] = {self.provider: self._definition | {"options": options}}
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DB": str(session.paths.home / _DATABASE),
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": milliseconds(session),
            **{f"OPENCODE_DISABLE_{each}": "1" for each in _OFF.split()},
        }
        choices = flag("--model", self._model) + flag("--variant", config.effort)
        return Command(
            [*_FLAGS.split(), *choices, *config.args],
            session.prompt,
            env,
            last_words=rb'(?m)^\{"type":"step_finish".*"reason":"stop"',
            files={_AUTH: json.dumps({self.provider: saved})} if saved else {},
            secrets=tuple(secrets_in([settings, saved])),
        )

    def command(self, session: Session) -> Command:
        own = super().command(session)
        if not (record := session.record):
            return own
        argv = ["sh", "-c", _IMPORT, *own.argv, "--session", _SESSION]
        return replace(own, argv=argv, files=own.files | {_RECORD: record})

    def history(self, home: Path) -> History | None:
        """In the form of `opencode export`, which would take a process of its own."""
        rows, parts = _tables(home / _DATABASE)
        messages = {
            id: {"info": json.loads(data) | {"id": id, "sessionID": _SESSION}, "parts": []}
            for id, data in rows
        }
        for id, owner, data in parts:
            ids = {"id": id, "messageID": owner, "sessionID": _SESSION}
            messages[owner]["parts"].append(json.loads(data) | ids)
        counts = (part(each, "info", "tokens") for each in messages.values())
        sizes = [each["total"] for each in counts if each.get("total")]
        # As in a session that `run` creates. Nobody would answer these tools.
        denied = [{"permission": each, "action": "deny", "pattern": "*"} for each in _ASKING_TOOLS]
        info = {"id": _SESSION, "slug": "harness", "title": "harness", "version": "1"}
        whole = {
            "info": info | {"time": {"created": 0, "updated": 0}, "permission": denied},
            "messages": [*messages.values()],
        }
        return History(json.dumps(whole), sizes[-1])

    def recorded(self, home: Path) -> Spend:
        parts = (json.loads(data) for _, _, data in _tables(home / _DATABASE)[1])
        return sum((self._price(each) for each in parts if each["type"] == "step-finish"), Spend())

    def _price(self, step: dict[str, Any]) -> Spend:
        counts = step["tokens"]
        read, written = counts["cache"]["read"], counts["cache"]["write"]
        made = counts["output"] + counts["reasoning"]
        usage = Usage(counts["input"] + read + written, made, read, written)
        return self.price(usage, self._model, step.get("cost") or None)

    def read(self, output: str, home: Path) -> ParsedOutput:
        parsed, is_open = ParsedOutput(), False  # Whether a call has begun, and given no count yet.
        for line in output.split("\n"):
            if retry := _RETRY.match(line):
                parsed.broken_calls += "ECONNRESET" in line
                if not parsed.finished:  # The log follows the events once the streams are joined.
                    parsed.error = retry[1]
            match event_in(line):
                case {"type": "step_start"}:
                    parsed.broken_calls += is_open
                    parsed.answer, parsed.error, is_open = "", None, True
                case {"type": "text", "part": {"text": text}}:
                    parsed.answer += text
                case {"type": "step_finish", "part": {"tokens": _} as step}:
                    parsed.spend += self._price(step)
                    parsed.finished, is_open = step["reason"] != "tool-calls", False
                    if step["reason"] == "length":
                        parsed.error = CUT_OFF
                case {"type": "error", "error": error}:
                    details = error.get("data", {})
                    parsed.error = details.get("message") or error["name"]
                    parsed.status, parsed.finished = details.get("statusCode"), True
                    parsed.broken_calls += is_open
                    is_open = False
        if parsed.error and (cause := _NO_MODEL.search(output)):
            parsed.error = cause[1]  # Its event says only that there was an error.
        return parsed


def _tables(database: Path) -> tuple[list[Any], list[Any]]:
    """Its messages and their parts. Read from a copy and for a limited time: a session wrote it."""
    with tempfile.TemporaryDirectory() as folder, suppress(sqlite3.Error, TooLarge):
        for ending in ("", "-wal"):
            if file := read_regular(f"{database}{ending}", 4 * RECORD_BYTES):
                Path(folder, f"copy{ending}").write_bytes(file.content)
        with closing(sqlite3.connect(Path(folder, "copy"))) as copy:
            copy.set_progress_handler(lambda: True, 1_000_000)
            queries = ("id, data FROM message", "id, message_id, data FROM part")
            messages, parts = (
                copy.execute(f"SELECT {each} ORDER BY id").fetchall() for each in queries
            )
            return messages, parts
    return [], []


def _parse(text: str) -> Any:
    def value(found: re.Match[str]) -> str:
        return json.dumps(os.getenv(found[1], ""))[1:-1]

    return commented_json(re.sub(r"\{env:([^}]+)}", value, text))


def _with_files(value: Any, folder: Path) -> Any:
    """Puts each file's text in place of its `{file:PATH}`."""

    def text(found: re.Match[str]) -> str:
        if not (path := folder / Path(found[1]).expanduser()).is_file():
            raise UserError(path, "OpenCode's settings name it, and it is missing", "Create it")
        return user_text(path).strip()

    if isinstance(value, dict):
        return {name: _with_files(each, folder) for name, each in value.items()}
    return re.sub(r"\{file:([^}]+)}", text, value) if isinstance(value, str) else value
