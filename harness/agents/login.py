"""A CLI's subscription login, and the copy of it that a session gets.

A refresh token works once: two sessions that refresh together would log the user out. So a session
gets a copy that cannot refresh. If the login would expire during a session, that session alone gets
one that can, marked as expired. The others wait until its new tokens are in the user's file.
"""

import base64
import fcntl
import getpass
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.agents.readers import Json, json_object, json_of
from harness.cancellation import Cancellation
from harness.errors import Fault
from harness.files import write_files
from harness.model import File, digest

_MARGIN_SECONDS, _LONGEST_HORIZON_SECONDS = 600, 4 * 3600
_MARKER = "loan"  # A file in the slot, while its session holds the copy that can refresh.
_EXPIRED_JWT = "e30.eyJleHAiOjF9.e30"  # {"exp":1}
_LONGEST_KEYCHAIN_LINE = 4000  # `security -i` would store the start of a longer one.
_BESIDE_THE_GRANT = ("auth_mode", "last_refresh")


@dataclass(frozen=True)
class Login:
    """Where a CLI keeps its tokens, and what it calls them."""

    file: Path
    copy: str  # Its place in a session's home.
    section: str | None  # None: the file is the grant.
    access: str = "access_token"
    refresh: str = "refresh_token"
    expires: str | None = None  # In milliseconds. None: the access token is a JWT that says.
    rotates: bool = True  # False: its refresh token can be used again, so sessions keep it.
    keychain: str | None = None  # The service in macOS's Keychain that takes the file's place.

    def read(self, home: Path | None = None) -> Json:
        """The user's file, or a session's copy."""
        if home:
            return json_of(home / self.copy, 1 << 20)
        return _from_keychain(self.keychain) or json_of(self.file.resolve(), 1 << 20)

    def save(self, content: Json) -> None:
        if self.keychain and _from_keychain(self.keychain):
            _to_keychain(self.keychain, content)
        else:
            _save(self.file.resolve(), content)

    def grant(self, content: Json) -> Json:
        found = content.get(self.section) if self.section else content
        is_whole = isinstance(found, dict) and isinstance(found.get(self.access), str)
        return found if isinstance(found, dict) and is_whole else {}

    def exists(self) -> bool:
        return bool(self.grant(self.read()))

    def expiry(self, grant: Json) -> float:
        with suppress(LookupError, ValueError, TypeError):
            if self.expires:
                return float(grant[self.expires] or "inf") / 1000
            claims = base64.urlsafe_b64decode(grant[self.access].split(".")[1] + "==")
            return float(json.loads(claims)["exp"])
        return float("inf")


class LoginCopy:
    """The login as one session has it."""

    def __init__(self, login: Login, root: Path, home: Path) -> None:
        self.login, self.home, self._marker = login, home, root / _MARKER
        self.secrets: set[str] = set()
        self._lock: int | None = None

    @contextmanager
    def in_use(self, seconds: float, cancellation: Cancellation) -> Iterator[None]:
        """Writes the copy for a session this long, once no other session is refreshing."""
        self.login.file.parent.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self.login.file.parent, os.O_RDONLY)
        try:
            while not _try_lock(self._lock):
                cancellation.check(wait_seconds=0.1)
            self._write(min(seconds, _LONGEST_HORIZON_SECONDS) + _MARGIN_SECONDS)
            yield
        finally:
            self.write_back()
            self._unlock()

    def held_secrets(self) -> list[str]:
        """The secrets that the session's copy holds."""
        grant = self.login.grant(self.login.read(self.home))
        return [each for each in self.secrets if each in grant.values()]

    def all_secrets(self) -> list[str]:
        """With any that the session has been given this very moment, by a refresh."""
        self._note(self.login.grant(self.login.read(self.home)))
        return list(self.secrets)

    def write_back(self) -> None:
        """Hands refreshed tokens back to the user, if there are any yet."""
        login, copy = self.login, self.login.read(self.home)
        # This is called many times a second, and the Keychain is slow to ask.
        own = login.read() if self._marker.exists() or not self.secrets else {}
        new, old = login.grant(copy), login.grant(own)
        self._note(new, old)
        if not (self._marker.exists() and new.get(login.refresh)):
            return
        if new[login.access] in (old.get(login.access), _EXPIRED_JWT):
            return
        # Unless the user has logged in or out meanwhile.
        if self._marker.read_text() == digest(str(old.get(login.refresh)).encode()):
            login.save(own | self._relevant(copy))
        self._marker.unlink()
        self._unlock()

    def is_outdated(self) -> bool:
        """Whether the session's copy was refused only because a newer one exists, or is due."""
        login = self.login
        copy, own = login.grant(login.read(self.home)), login.grant(login.read())
        if not (copy and own) or self._marker.exists():
            return False
        is_due = login.expiry(own) < time.time() and bool(login.rotates and own.get(login.refresh))
        return is_due or (login.rotates and copy[login.access] != own[login.access])

    def _write(self, seconds: float) -> None:
        login, content = self.login, self.login.read()
        grant = dict(login.grant(content))
        self._note(grant)
        self._marker.unlink(missing_ok=True)
        if login.rotates:
            if grant.get(login.refresh) and login.expiry(grant) < time.time() + seconds:
                self._marker.write_text(digest(str(grant[login.refresh]).encode()))
                grant |= {login.expires: 1} if login.expires else {login.access: _EXPIRED_JWT}
            else:
                grant[login.refresh] = ""
        if login.section:
            content = self._relevant(content) | {login.section: grant}
        write_files(self.home, {login.copy: File(json.dumps(content).encode())})
        if not self._marker.exists():
            self._unlock()

    def _relevant(self, content: Json) -> Json:
        names = (self.login.section, *_BESIDE_THE_GRANT)
        return {name: value for name, value in content.items() if name in names}

    def _note(self, *grants: Json) -> None:
        names = (self.login.access, self.login.refresh, "id_token")
        self.secrets |= {str(grant.get(name) or "") for grant in grants for name in names}

    def _unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _from_keychain(service: str | None) -> Json:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if service:
            text = _security(
                ["find-generic-password", "-a", getpass.getuser(), "-s", service, "-w"]
            )
            # It prints hexadecimal digits for what is not plain ASCII.
            return json_object(text if text.startswith("{") else bytes.fromhex(text))
    return {}


def _to_keychain(service: str, content: Json) -> None:
    words = ["add-generic-password", "-U", "-a", getpass.getuser(), "-s", service]
    words += ["-X", json.dumps(content, separators=(",", ":")).encode().hex()]
    line = " ".join(f'"{word}"' if " " in word else word for word in words) + "\n"
    with suppress(OSError, subprocess.SubprocessError):
        # On its input where that fits, since others can read a command line.
        _security(["-i"], line) if len(line) < _LONGEST_KEYCHAIN_LINE else _security(words)
    if _from_keychain(service) != content:
        raise Fault(f"The Keychain did not take the refreshed login ({service}), so log in again")


def _security(words: list[str], given: str = "") -> str:
    argv = ["security", *words]
    return subprocess.check_output(
        argv, input=given, stderr=subprocess.DEVNULL, text=True, timeout=60
    )


def _save(path: Path, content: Json) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        json.dump(content, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)
