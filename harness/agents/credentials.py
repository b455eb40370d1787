"""Who pays for a CLI's sessions, and the keys and cloud credentials that a session needs for that.

A session has an empty home. It gets the one account that the user's own CLI would use, and no
other. Commands that fetch credentials need the real home, so they run outside the sandbox.
"""

import configparser
import os
import re
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from harness.agents.login import Login
from harness.agents.readers import json_object, json_of, tail
from harness.errors import UserError
from harness.files import remove, replace_file, user_text, write_files
from harness.model import File

Variables = Mapping[str, str]

_SECRET_NAME = re.compile(
    r"(?<!env_)(key|token|secret|password|passphrase|auth|authorization|cookie|bedrock)$", re.I
)
_AWS_PROFILE = """region endpoint_url ca_bundle use_fips_endpoint aws_access_key_id
    aws_secret_access_key aws_session_token"""
_AWS_FETCHED = {"role_arn", "sso_session", "sso_start_url", "login_session"}
_GOOGLE = """GOOGLE_CLOUD_* GCLOUD_PROJECT GOOGLE_VERTEX_* VERTEXAI_* VERTEX_LOCATION GCE_METADATA_*
    METADATA_SERVER_DETECTION"""
_AZURE = """AZURE_CLIENT_* AZURE_TENANT_ID AZURE_AUTHORITY_HOST AZURE_FEDERATED_TOKEN_FILE
    AZURE_TOKEN_CREDENTIALS IDENTITY_ENDPOINT IDENTITY_HEADER"""
_AZURE_TOKEN = "az account get-access-token -o json --resource https://cognitiveservices.azure.com"
_HELPER_SECONDS, _REFRESH_SECONDS = 120, 60
AWS_HELPER, KEY_HELPER = "harness-aws-credentials", "harness-key"


@dataclass(frozen=True)
class Auth:
    """The account that a CLI uses, and all that a session needs to use it."""

    kind: Literal["login", "key", "cloud", "other"]
    description: str  # Of who pays.
    remedy: str  # For credentials that are refused.
    variables: dict[str, str] = field(default_factory=dict)
    login: Login | None = None
    key: str | None = None
    files: dict[str, str] = field(default_factory=dict)  # Written into the session's home.
    # The user's shell commands, each by the name of a command in the session that repeats it.
    helpers: dict[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()  # Those in its files.

    def with_variables(self, variables: Variables) -> "Auth":
        return replace(self, variables={**self.variables, **variables})

    def through(self, url: object) -> "Auth":
        """Says where the credentials go, without any that the address itself holds."""
        if not (url and isinstance(url, str)):
            return self
        host = urlsplit(url.replace("[", "").replace("]", "")).netloc.rpartition("@")[2]
        return replace(self, description=f"{self.description}, through {host or 'your gateway'}")


def matching(variables: Variables, patterns: str) -> dict[str, str]:
    """The variables that are set and match one of these globs, which spaces separate."""
    return {
        name: value
        for name, value in variables.items()
        if value and any(fnmatchcase(name, each) for each in patterns.split())
    }


def secrets_in(settings: object, name: str = "") -> Iterator[str]:
    """The values whose names say that they are secret."""
    if isinstance(settings, dict):
        for key, each in settings.items():
            yield from secrets_in(each, str(key))
    elif isinstance(settings, list):
        for each in settings:
            yield from secrets_in(each, name)
    elif isinstance(settings, str) and name.endswith("HEADERS"):
        yield from secrets_in(dict(re.findall(r"([\w-]+) *: *([^\n,]+)", settings)))
    elif isinstance(settings, str) and _SECRET_NAME.search(name):
        text = user_text(Path(settings)) if os.path.isabs(settings) else ""
        for line in (text or settings).splitlines():
            if not line.startswith("-----"):  # A program may well name a PEM file's markers.
                yield line.removeprefix("Bearer ").strip()


def aws(variables: Variables, profile: str | None = None, helper: str | None = None) -> Auth:
    """Of the user's profiles, only the one in use reaches the session."""
    given = matching(variables, "AWS_*")
    chosen = profile or given.get("AWS_PROFILE")
    name, own = chosen or "default", dict[str, str]()
    section = f"profile {name}" if name != "default" else name
    for variable, file, title in (
        ("AWS_CONFIG_FILE", "config", section),
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials", name),
    ):
        own |= _section(Path(given.pop(variable, f"~/.aws/{file}")).expanduser(), title)
    kept = {key: own[key] for key in _AWS_PROFILE.split() if key in own}
    if "AWS_BEARER_TOKEN_BEDROCK" in given or ("AWS_ACCESS_KEY_ID" in given and not chosen):
        own = {}
    if not helper and _AWS_FETCHED & own.keys():
        if not shutil.which("aws"):
            cause = "its credentials come from the AWS CLI, which is not on PATH"
            raise UserError(f"AWS profile {name}", cause, "Install version 2 of the AWS CLI")
        helper = f"aws configure export-credentials --format process --profile {shlex.quote(name)}"
    if (helper := helper or own.get("credential_process")) or not own:
        kept = {key: value for key, value in kept.items() if not key.startswith("aws_")}
    if helper:
        kept["credential_process"] = AWS_HELPER
    if bundle := kept.pop("ca_bundle", None):
        given.setdefault("AWS_CA_BUNDLE", bundle)
    lines = [f"[{section}]", *(f"{key} = {value}" for key, value in kept.items()), ""]
    return Auth(
        "cloud",
        f"paid by your AWS account (profile {name})" if own else "paid by your AWS account",
        "Renew your AWS credentials",
        given,
        files={".aws/config": "\n".join(lines)},
        helpers={AWS_HELPER: helper} if helper else {},
        secrets=tuple(secrets_in(kept)),
    )


def google(variables: Variables, file: str | None = None) -> Auth:
    folder = variables.get("CLOUDSDK_CONFIG") or "~/.config/gcloud"
    file = file or variables.get("GOOGLE_APPLICATION_CREDENTIALS")
    path = Path(file or f"{folder}/application_default_credentials.json").expanduser().resolve()
    given = matching(variables, _GOOGLE)
    if file or path.is_file():
        given["GOOGLE_APPLICATION_CREDENTIALS"] = str(path)
    words = "paid by your Google Cloud project"
    remedy = "Run gcloud auth application-default login"
    return Auth("cloud", words, remedy, given, secrets=tuple(secrets_in(json_of(path))))


def azure(variables: Variables, has_key: bool) -> Auth:
    """Without a key, Azure's libraries try a service principal and then ask `az`."""
    given = {} if has_key else matching(variables, _AZURE)
    asks_az = not has_key and "AZURE_CLIENT_ID" not in given and shutil.which("az")
    helpers = {"az": _AZURE_TOKEN} if asks_az else {}
    remedy = "Renew your Azure key, or run az login"
    return Auth("cloud", "paid by your Azure subscription", remedy, given, helpers=helpers)


def _section(path: Path, title: str) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(user_text(path))
    except configparser.Error:
        raise UserError(path, "it is not a valid INI file", "Correct it") from None
    return dict(parser[title]) if title in parser else {}


def run_helper(command: str) -> str:
    """What it prints is secret, so only its complaints are ever shown."""
    try:
        done = subprocess.run(
            ["sh", "-c", command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_HELPER_SECONDS,
            start_new_session=True,  # Ctrl-C is the driver's to handle.
        )
        if not done.returncode and done.stdout.strip():
            return done.stdout.decode(errors="replace")
        cause = tail(done.stderr.decode(errors="replace")) or f"exit code {done.returncode}"
    except subprocess.TimeoutExpired:
        cause = f"it ran past {_HELPER_SECONDS} s"
    remedy = "Make it work in your terminal"
    raise UserError("your credential helper", f"it gave nothing ({cause})", remedy)


@contextmanager
def relay_helpers(helpers: Mapping[str, str], folder: Path, secrets: set[str]) -> Iterator[None]:
    """Fills `folder` with commands that print what the helpers last did, and notes the secrets.

    They are asked again and again, since a session can outlast what they give.
    """
    ended, lock = threading.Event(), threading.Lock()

    def ask() -> None:
        for name, command in helpers.items():
            answer = run_helper(command)
            with lock:
                if not ended.is_set():
                    secrets.update(_secrets_of(answer))
                    replace_file(folder / f"{name}.out", answer.encode())

    def keep_fresh() -> None:
        while not ended.wait(_REFRESH_SECONDS):
            with suppress(UserError, OSError):  # The last answer may still be valid.
                ask()

    remove(folder)
    write_files(folder, dict.fromkeys(helpers, File(b'#!/bin/sh\nexec cat "$0.out"\n', True)))
    try:
        folder.chmod(0o700)
        ask()
        threading.Thread(target=keep_fresh, daemon=True).start()
        yield
    finally:
        with lock:
            ended.set()
            remove(folder)


def remove_relay(folder: Path) -> set[str]:
    """Removes what `relay_helpers` left when its driver was killed, and gives its secrets."""
    secrets = {each for path in folder.glob("*.out") for each in _secrets_of(user_text(path))}
    remove(folder)
    return secrets


def _secrets_of(answer: str) -> list[str]:
    return list(secrets_in(fields)) if (fields := json_object(answer)) else [answer.strip()]
